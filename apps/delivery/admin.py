"""The list of dead letters, and replaying from it."""

import time
from collections import Counter
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.models import CHANGE, LogEntry
from django.contrib.contenttypes.models import ContentType
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import path
from unfold.admin import ModelAdmin

from apps.delivery import dead_letters
from apps.delivery.models import DeadLetter
from apps.delivery.replay import CHUNK, DEFAULT_RATE, FASTEST, REPLAYED, SLOWEST, replay, summary
from notifier import crypto

PAGE = 50
CHUNKS_PER_REQUEST = 2
_LIST = "notifier_delivery_deadletter_changelist"


def log(request: HttpRequest, model: type[Model], sentence: str) -> None:
    """An entry in the admin's log for something that leaves no row of its own."""
    LogEntry.objects.create(
        user_id=str(request.user.pk),
        content_type=ContentType.objects.get_for_model(model),
        object_repr=sentence[:200],
        action_flag=CHANGE,
        change_message=sentence,
    )


class ReplayForm(forms.Form):
    rate = forms.FloatField(min_value=SLOWEST, max_value=FASTEST, initial=DEFAULT_RATE)
    everything = forms.BooleanField(required=False)
    chosen = forms.Field(required=False, widget=forms.MultipleHiddenInput)

    def clean_chosen(self) -> list[UUID]:
        return [forms.UUIDField().clean(text) for text in self.cleaned_data["chosen"] or ()]


@admin.register(DeadLetter)
class DeadLetterAdmin(ModelAdmin):
    def get_urls(self) -> Any:
        return [path("", transaction.non_atomic_requests(self.admin_site.admin_view(self.changelist_view)), name=_LIST)]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        if request.method == "POST":
            return self._replay(request)
        if not self.has_view_permission(request):
            raise PermissionDenied
        try:
            before = forms.UUIDField(required=False).clean(request.GET.get("before"))
        except forms.ValidationError:
            return redirect(f"admin:{_LIST}")
        letters = dead_letters.newest(PAGE + 1, before)
        return self._page(
            request,
            letters=letters[:PAGE],
            before=before,
            older=letters[PAGE - 1].id if letters[PAGE:] else None,
            how_many=dead_letters.how_many(),
            may_replay=self.has_change_permission(request),
            form=ReplayForm(),
        )

    def _replay(self, request: HttpRequest) -> HttpResponse:
        if not self.has_change_permission(request):
            raise PermissionDenied
        form = ReplayForm(request.POST)
        if run := crypto.verify(_LIST, request.POST.get("going_on", "")):
            return self._replay_all(request, **run)
        if not form.is_valid() and "rate" in form.errors:
            messages.error(request, f"The rate must be between {SLOWEST} and {FASTEST:,} a second.")
        elif form.cleaned_data["everything"]:
            return self._replay_all(request, form.cleaned_data["rate"], time.time(), 0, {})
        elif chosen := form.cleaned_data.get("chosen"):
            counts = replay(DeadLetter.objects.filter(pk__in=chosen), form.cleaned_data["rate"])
            log(request, DeadLetter, summary(counts))
            messages.success(request, summary(counts))
        else:
            messages.error(request, "Choose the dead letters to replay.")
        return redirect(f"admin:{_LIST}")

    def _replay_all(
        self, request: HttpRequest, rate: float, began: float, start: float, so_far: dict[str, int]
    ) -> HttpResponse:
        """A part in each request, and the page asks for the next. What dies again meanwhile is left alone."""
        letters = DeadLetter.objects.filter(created_at__lte=datetime.fromtimestamp(began, UTC))
        start = max(start, time.time())
        counts = replay(letters, rate, start=start, chunks=CHUNKS_PER_REQUEST)
        total = Counter(so_far) + counts
        if counts.total():
            log(request, DeadLetter, summary(counts))
        if counts.total() == CHUNKS_PER_REQUEST * CHUNK:
            run = {"rate": rate, "began": began, "start": start + counts[REPLAYED] / rate, "so_far": total}
            return self._page(request, so_far=summary(total), going_on=crypto.sign(_LIST, run))
        messages.success(request, summary(total))
        return redirect(f"admin:{_LIST}")

    def _page(self, request: HttpRequest, **page: Any) -> HttpResponse:
        context = {**self.admin_site.each_context(request), "title": "Dead letters", **page}
        return TemplateResponse(request, "notifier/dead_letters.html", context)

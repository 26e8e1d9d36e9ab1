from typing import Any
from uuid import UUID

from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.db.models import F
from django.http import Http404, HttpRequest, HttpResponse

from apps.catalog.rendered import Email
from apps.console.support import actions, dossiers, finding, matching
from apps.console.support.forms import FilterForm, NoteForm, OptOutForm, ResendForm
from apps.console.support.pages import SupportAdmin, row_or_404
from apps.console.support.results import results
from apps.history.frames import framed_email
from apps.history.ids import time_of
from apps.history.models import Delivery, Notification
from apps.recipients import search
from apps.recipients.browsing import typed
from apps.recipients.models import Block, Recipient, Reply
from notifier.conf import conf
from notifier.validation import storable

ROWS = 50


@admin.register(Delivery)
class DeliveryAdmin(SupportAdmin):
    def get_urls(self) -> Any:
        return [
            self.shows("", "changelist", self.deliveries),
            self.shows("<uuid:pk>/change/", "change", self.delivery),
            self.shows("<uuid:pk>/email/", "email", self.email),
            self.does("<uuid:pk>/resend/", "resend", self.resend, "notifier_history.resend_delivery"),
            self.shows("notification/<uuid:pk>/", "notification", self.notification),
            self.does("notification/<uuid:pk>/cancel/", "cancel", self.cancel, "notifier_history.cancel_delivery"),
        ]

    def deliveries(self, request: HttpRequest) -> HttpResponse:
        text, form = typed(request), FilterForm(request.GET)
        context: dict[str, Any] = {"text": text, "form": form, "retention_days": conf().retention_days}
        if not form.is_valid():
            return self.page(request, "search", context, status=400)
        filters = form.filters()
        if text:
            context["match"] = match = matching.match(text)
            context["whose"] = whose = [] if match.only_similar else match.people.found
            context |= dossiers.of_addresses(match.addresses.keys | dossiers.keys_of(whose if len(whose) == 1 else ()))
        hits, older = finding.find(match, filters) if text else finding.browse(filters)
        context |= {
            "results": results(hits),
            "older": older,
            "looked_back_to": older and len(hits) < finding.PAGE and time_of(older),
            "narrowed": any(form.cleaned_data.values()),
            "campaign": dossiers.campaign_name(filters.campaign_id),
        }
        return self.page(request, "search", context)

    def delivery(self, request: HttpRequest, pk: UUID) -> HttpResponse:
        delivery = row_or_404(Delivery, pk)
        return self.page(request, "delivery", {"original": delivery, **dossiers.of_delivery(delivery)})

    def notification(self, request: HttpRequest, pk: UUID) -> HttpResponse:
        return self.page(request, "notification", dossiers.of_notification(row_or_404(Notification, pk)))

    def email(self, request: HttpRequest, pk: UUID) -> HttpResponse:
        if not isinstance(message := dossiers.message(row_or_404(Delivery, pk)), Email):
            raise Http404("This delivery has no email to show.")
        return framed_email(str(message.html))

    def resend(self, request: HttpRequest, pk: UUID) -> HttpResponse:
        delivery, form = row_or_404(Delivery, pk), ResendForm(request.POST)
        return self.act(request, form, lambda by: actions.resend(delivery, form.cleaned_data["resends"], by))

    def cancel(self, request: HttpRequest, pk: UUID) -> HttpResponse:
        notification = row_or_404(Notification, pk)
        return self.act(request, NoteForm(request.POST), lambda by: actions.cancel(notification, by))


@admin.register(Recipient)
class RecipientAdmin(SupportAdmin):
    def get_urls(self) -> Any:
        return [
            self.shows("", "changelist", self.people),
            self.shows("<path:object_id>/change/", "change", self.person),
            self.does("<path:object_id>/opt-out/", "opt_out", self.opt_out, "notifier_recipients.opt_out_recipient"),
            self.does("block/<int:pk>/lift/", "lift", self.lift, "notifier_recipients.lift_block"),
        ]

    def people(self, request: HttpRequest) -> HttpResponse:
        if text := typed(request):
            people = search.people(text, search.addresses(text), ROWS)
            return self.page(request, "people", {"text": text, "rows": people.found, "more": people.more})
        rows = list(Recipient.objects.filter(pk__gt=storable(request.GET.get("after", ""))).order_by("pk")[: ROWS + 1])
        return self.page(request, "people", {"rows": rows[:ROWS], "after": len(rows) > ROWS and rows[ROWS - 1].pk})

    def person(self, request: HttpRequest, object_id: str) -> HttpResponse:
        person = row_or_404(Recipient, unquote(object_id))
        context = {"original": person, "all_messages": search.PERSON + person.pk, "opt_out": OptOutForm()}
        if request.user.has_perm("notifier_history.view_delivery"):
            context["results"] = dossiers.recent_messages(person)
        return self.page(request, "person", context | dossiers.of_person(person))

    def opt_out(self, request: HttpRequest, object_id: str) -> HttpResponse:
        person, form = row_or_404(Recipient, unquote(object_id)), OptOutForm(request.POST)
        return self.act(
            request,
            form,
            lambda by: actions.opt_out(person, form.cleaned_data["category"], form.cleaned_data["channel"], by),
        )

    def lift(self, request: HttpRequest, pk: int) -> HttpResponse:
        block = row_or_404(Block, pk)
        return self.act(request, NoteForm(request.POST), lambda by: actions.lift(block, by))


@admin.register(Reply)
class ReplyAdmin(SupportAdmin):
    def get_urls(self) -> Any:
        return [self.shows("", "changelist", self.replies)]

    def replies(self, request: HttpRequest) -> HttpResponse:
        text, before = typed(request), request.GET.get("before", "")
        found = (
            Reply.objects.filter(pk__lt=int(before)) if before.isdecimal() and len(before) < 19 else Reply.objects.all()
        )
        if text:
            # With the id itself, Postgres might walk its whole index in the hope of early matches.
            found = found.filter(address_key__in=search.addresses(text).phones).order_by((F("pk") + 0).desc())
        rows = list((found if text else found.order_by("-pk"))[: ROWS + 1])
        context = {"text": text, "rows": rows[:ROWS], "older": len(rows) > ROWS and rows[ROWS - 1].pk}
        return self.page(request, "replies", context)

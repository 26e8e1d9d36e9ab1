from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import path
from unfold.admin import ModelAdmin
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget

from apps.intake import keys
from apps.intake.models import SCOPES, ApiKey
from apps.recipients.browsing import moment
from notifier import crypto

_UNSEEN = "notifier_unseen_key"


class ApiKeyForm(forms.ModelForm[ApiKey]):
    scopes = forms.MultipleChoiceField(
        choices=[(scope, scope) for scope in SCOPES], widget=UnfoldAdminCheckboxSelectMultipleWidget
    )

    class Meta:
        model = ApiKey
        fields = ("name", "scopes", "rate")


@admin.register(ApiKey)
class ApiKeyAdmin(ModelAdmin):
    form = ApiKeyForm
    list_display = ("__str__", "allowed", "limit", "created", "status")
    actions = ("revoke",)

    @admin.display(description="Scopes")
    def allowed(self, key: ApiKey) -> str:
        return ", ".join(key.scopes)

    @admin.display(description="Rate limit", ordering="rate")
    def limit(self, key: ApiKey) -> str:
        return f"{key.rate:,} a second" if key.rate else "None"

    @admin.display(ordering="created_at")
    def created(self, key: ApiKey) -> str:
        return moment(key.created_at)

    def status(self, key: ApiKey) -> str:
        return f"Revoked on {moment(key.revoked_at)}" if key.revoked_at else "Active"

    def get_fields(self, request: HttpRequest, obj: ApiKey | None = None) -> tuple[str, ...]:
        return ("name", "scopes" if obj is None or self.has_change_permission(request, obj) else "allowed", "rate")

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        context.update(show_save_and_continue=False, show_save_and_add_another=False)
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.action(description="Revoke", permissions=["change"])
    def revoke(self, request: HttpRequest, chosen: QuerySet[ApiKey]) -> None:
        for key in chosen.filter(revoked_at=None):
            self.log_change(request, key, "Revoked.")
        messages.success(request, f"Keys revoked: {keys.revoke(chosen)}.")

    def has_delete_permission(self, request: HttpRequest, obj: ApiKey | None = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if change:
            obj.save()
        else:
            obj.shown_once = keys.new_key()
            obj.pk = keys.store(obj.shown_once, obj.name, obj.scopes, obj.rate).pk
            obj.refresh_from_db()

    def get_urls(self) -> Any:
        new = path("new/", self.admin_site.admin_view(self.new_key), name="notifier_intake_apikey_new")
        return [new, *super().get_urls()]

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: str | None = None) -> HttpResponse:
        """Redirects, since reloading the answer to the form would make another key."""
        request.session[_UNSEEN] = [obj.name, crypto.seal(obj.shown_once.encode())]
        return redirect("admin:notifier_intake_apikey_new")

    def new_key(self, request: HttpRequest) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        name, sealed = request.session.pop(_UNSEEN, ("", ""))
        page = {
            "title": "New API key",
            "opts": self.opts,
            "name": name,
            "key": sealed and crypto.unseal(sealed).decode(),
        }
        return TemplateResponse(request, "notifier/new_key.html", self.admin_site.each_context(request) | page)

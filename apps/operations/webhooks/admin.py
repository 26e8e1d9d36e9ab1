from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import path
from unfold.admin import ModelAdmin
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget, UnfoldBooleanSwitchWidget

from apps.operations.webhooks import addresses, outbox, signing
from apps.operations.webhooks.models import EVENTS, WebhookEndpoint
from apps.recipients.browsing import moment

COUNTED = 10_000
_UNSEEN = "notifier_unseen_webhook_secret"
_SECRET_PAGE = "notifier_operations_webhookendpoint_secret"


class EndpointForm(forms.ModelForm[WebhookEndpoint]):
    events = forms.MultipleChoiceField(
        choices=[(name, f"{meaning} ({name})") for name, meaning in EVENTS.items()],
        widget=UnfoldAdminCheckboxSelectMultipleWidget,
    )
    replace_secret = forms.BooleanField(
        required=False,
        widget=UnfoldBooleanSwitchWidget,
        help_text="Saving then makes a new secret and shows it once. The old one stops being used at once.",
    )

    class Meta:
        model = WebhookEndpoint
        fields = ("name", "url", "events", "enabled", "allow_private", "backlog_limit")

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if "url" in given:
            try:
                given["url"] = addresses.checked_url(given["url"], allow_private=given["allow_private"])
            except addresses.BadAddress as error:
                self.add_error("url", str(error))
        return given


@admin.register(WebhookEndpoint)
class EndpointAdmin(ModelAdmin):
    form = EndpointForm
    list_display = ("name", "url", "told_of", "status")
    ordering = ("name",)
    actions = None
    change_form_after_template = "notifier/webhooks/health.html"  # type: ignore[assignment]

    @admin.display(description="Events")
    def told_of(self, endpoint: WebhookEndpoint) -> str:
        return ", ".join(endpoint.events)

    def status(self, endpoint: WebhookEndpoint) -> str:
        if not endpoint.enabled:
            return "Disabled"
        if endpoint.failing_since:
            return f"Failing since {moment(endpoint.failing_since)}"
        return f"Last took an event on {moment(endpoint.succeeded_at)}" if endpoint.succeeded_at else "Not called yet"

    def get_fields(self, request: HttpRequest, obj: WebhookEndpoint | None = None) -> tuple[str, ...]:
        fields = EndpointForm.Meta.fields
        if obj is None:
            return fields
        if self.has_change_permission(request, obj):
            return (*fields, "replace_secret")
        return tuple("told_of" if name == "events" else name for name in fields)

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        context.update(show_save_and_continue=False, show_save_and_add_another=False)
        if endpoint := context["original"]:
            count = endpoint.calls.order_by()[:COUNTED].count()
            context["health"] = {
                "status": self.status(endpoint),
                "waiting": f"{count:,}{' or more' * (count == COUNTED)}",
                "given_up": f"{endpoint.given_up:,}",
                "failures": [(moment(failure.at), failure) for failure in endpoint.failures.order_by("-pk")],
            }
        return super().render_change_form(request, context, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        fields = list(EndpointForm.Meta.fields)
        if not change or form.cleaned_data["replace_secret"]:
            obj.secret = signing.new_secret()
            fields.append("secret")
            request.session[_UNSEEN] = [obj.name, obj.secret]
        # The other fields are the workers', and may have changed since this was read.
        obj.save(update_fields=fields if change else None)
        outbox.retry_now(obj.pk)

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: str | None = None) -> HttpResponse:
        return redirect(f"admin:{_SECRET_PAGE}")

    def response_change(self, request: HttpRequest, obj: Any) -> Any:
        return (
            redirect(f"admin:{_SECRET_PAGE}") if _UNSEEN in request.session else super().response_change(request, obj)
        )

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Django would list every waiting call."""
        return [f"{endpoint}, and the events that are waiting for it" for endpoint in objs], {}, set(), []

    @transaction.atomic
    def delete_model(self, request: HttpRequest, obj: WebhookEndpoint) -> None:
        outbox.lock(obj.pk)
        obj.delete()

    def get_urls(self) -> Any:
        return [path("secret/", self.admin_site.admin_view(self.secret), name=_SECRET_PAGE), *super().get_urls()]

    def secret(self, request: HttpRequest) -> HttpResponse:
        if not (self.has_add_permission(request) or self.has_change_permission(request)):
            raise PermissionDenied
        name, sealed = request.session.pop(_UNSEEN, ("", ""))
        page = {"title": "Webhook secret", "opts": self.opts, "name": name, "secret": sealed and signing.reveal(sealed)}
        return TemplateResponse(request, "notifier/webhooks/secret.html", self.admin_site.each_context(request) | page)

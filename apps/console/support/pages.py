"""What support's pages share: routes that check their permission, and actions that need a note."""

from collections.abc import Callable
from typing import Any, TypeVar

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db.models import Model
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern
from django.utils.http import url_has_allowed_host_and_scheme

from apps.console.pages import ConsoleAdmin, View, guard
from apps.console.support.actions import Declined, Signature
from apps.console.support.forms import NoteForm
from apps.recipients.browsing import BrowsingAdmin
from apps.recipients.models import StaffAction

Row = TypeVar("Row", bound=Model)


def row_or_404(model: type[Row], pk: object) -> Row:
    try:
        row = None if "\x00" in str(pk) else model._default_manager.filter(pk=pk).first()
    except (ValidationError, ValueError):
        row = None
    if row is None:
        raise Http404(f"There is no such {model._meta.verbose_name}. It may be erased, or too old to be kept.")
    return row


class SupportAdmin(ConsoleAdmin, BrowsingAdmin):  # type: ignore[misc]
    """Django's own list pages by offset, so these have their own."""

    def shows(self, pattern: str, name: str, view: View) -> URLPattern:
        return self.route(pattern, name, guard("GET HEAD", self.has_view_permission)(view))

    def does(self, pattern: str, name: str, view: View, permission: str) -> URLPattern:
        return self.route(pattern, name, guard("POST", lambda request: request.user.has_perm(permission))(view))

    def page(self, request: HttpRequest, name: str, context: dict[str, Any], status: int = 200) -> HttpResponse:
        return TemplateResponse(request, f"notifier/support/{name}.html", context, status=status)

    def act(self, request: HttpRequest, form: NoteForm, action: Callable[[Signature], StaffAction]) -> HttpResponse:
        """Takes an action, and returns to the page that its form was on."""
        if form.is_valid():
            try:
                messages.success(
                    request, action(Signature(request.user.get_username(), form.cleaned_data["note"])).detail
                )
            except Declined as why:
                messages.error(request, f"Nothing was changed. {why}")
        else:
            faults = (str(fault) for some in form.errors.values() for fault in some)
            messages.error(request, " ".join(["Nothing was changed.", *faults]))
        back = request.POST.get("back", "")
        ours = back.startswith("/") and back.isprintable() and url_has_allowed_host_and_scheme(back, None)
        return redirect(back if ours else f"admin:{self.opts.app_label}_{self.opts.model_name}_changelist")

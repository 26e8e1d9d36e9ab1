import logging
import secrets
from typing import Any

from django.db import InterfaceError, OperationalError, transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.template.loader import render_to_string
from django.utils.decorators import method_decorator
from django.views import View
from django.views.decorators.csrf import csrf_exempt

from apps.recipients import audit, erased, links, preferences
from apps.recipients.hosted import throttle
from apps.recipients.hosted.form import PreferencesForm, optional_categories
from apps.recipients.hosted.wording import Words, category_name, words_for
from apps.recipients.models import Recipient

logger = logging.getLogger(__name__)

_POLICY = "default-src 'none'; style-src 'nonce-{}'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
_HEADERS = {"Referrer-Policy": "no-referrer", "X-Robots-Tag": "noindex, nofollow", "Cache-Control": "no-store"}


class RefusedError(Exception):
    def __init__(self, status: int) -> None:
        self.status = status


# The link is the credential, and no cookie is, so another site has nothing to ride on.
@method_decorator(csrf_exempt, name="dispatch")
class Page(View):
    locale = ""

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        self.nonce = secrets.token_urlsafe(16)
        try:
            response = super().dispatch(request, *args, **kwargs)
        except RefusedError as refusal:
            response = self.refuse(refusal.status)
        except (OperationalError, InterfaceError) as error:
            logger.warning("The database failed a page: %s", type(error.__cause__ or error).__name__)
            response = self.refuse(503)
        for name, value in {**_HEADERS, "Content-Security-Policy": _POLICY.format(self.nonce)}.items():
            response[name] = value
        return response

    @property
    def words(self) -> Words:
        return words_for(self.locale, self.request.headers.get("Accept-Language", ""))

    def admit(self, user_id: str | None, *, limited: bool = True) -> Recipient:
        """The person whom a link names, who need not be stored."""
        if user_id is None:
            raise RefusedError(429 if throttle.too_often(self.request, None) else 404)
        recipient = Recipient.objects.filter(pk=user_id).first() or erased.stand_in(user_id)
        self.locale = recipient.locale
        if limited and throttle.too_often(self.request, user_id):
            raise RefusedError(429)
        return recipient

    def show(self, template: str, title: str, status: int = 200, **context: Any) -> HttpResponse:
        context |= {"words": self.words, "title": self.words[title], "nonce": self.nonce}
        return HttpResponse(render_to_string(f"notifier/hosted/{template}.html", context), status=status)

    def refuse(self, status: int) -> HttpResponse:
        response = self.show("refused", f"title_{status}", status, detail=self.words[f"detail_{status}"])
        if status != 404:
            response["Retry-After"] = "60"
        return response


class UnsubscribePage(Page):
    def get(self, request: HttpRequest, token: str) -> HttpResponse:
        return self._answer(token, confirmed=False)

    def post(self, request: HttpRequest, token: str) -> HttpResponse:
        """Any POST counts, unread and unlimited: no way of encoding a body may cost somebody their opt-out."""
        return self._answer(token, confirmed=True)

    def _answer(self, token: str, *, confirmed: bool) -> HttpResponse:
        user_id, key, channel, origin = links.subscription_of(token) or (None, "", "", "")
        recipient = self.admit(user_id, limited=not confirmed)
        if (category := optional_categories().filter(key=key).first()) is None:
            raise RefusedError(404)
        if confirmed:
            source = audit.UNSUBSCRIBE_PAGE if "button" in self.request.GET else audit.ONE_CLICK
            recipient = preferences.unsubscribe(recipient.pk, key, channel, source, origin)
        done = preferences.chosen(recipient, key, channel) is False
        return self.show(
            "unsubscribe",
            "unsubscribed" if done else "unsubscribe",
            done=done,
            category=category_name(category, self.words),
            channel=self.words[channel],
            preferences_url=links.preferences_url(recipient.pk),
        )


class PreferencesPage(Page):
    def get(self, request: HttpRequest, token: str) -> HttpResponse:
        recipient = self.admit(links.person_of(token))
        form = PreferencesForm(recipient, self.words)
        return self.show("preferences", "preferences", form=form, saved="saved" in request.GET)

    def post(self, request: HttpRequest, token: str) -> HttpResponse:
        user_id, posted = self.admit(links.person_of(token)).pk, request.POST
        with transaction.atomic():
            form = PreferencesForm(preferences.locked(user_id), self.words, posted)
            if form.is_valid():
                form.save()
                return HttpResponseRedirect("?saved", status=303)
        return self.show("preferences", "preferences", 422, form=form)

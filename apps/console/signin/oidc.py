"""Signs in the staff member whose email the issuer vouches for. Nothing is linked, so each sign-in checks afresh."""

import logging
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from allauth.account.utils import perform_login
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.contrib import messages
from django.contrib.auth import get_user_model
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from requests import RequestException

from notifier.conf import conf

logger = logging.getLogger(__name__)


class Issuer(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        """Always answers, so allauth never comes to signing anybody up."""
        # Postgres folds some letters of other alphabets into ours, which would let a look-alike domain match.
        emails = [found.email for found in sociallogin.email_addresses if found.verified and found.email.isascii()]
        claims = sociallogin.account.extra_data
        if not emails or claims.get("id_token", {}).get("sub") != sociallogin.account.uid:
            raise ImmediateHttpResponse(_refuse(request, "Your identity provider gave no verified email address."))
        match list(get_user_model().objects.filter(email__iexact=emails[0], is_active=True, is_staff=True)[:2]):
            case [user]:
                response = perform_login(request, user, redirect_url=sociallogin.get_redirect_url(request))
            case []:
                response = _refuse(request, f"No active staff account has the email {emails[0]}. Ask a superuser.")
            case _:
                response = _refuse(request, f"Several staff accounts have the email {emails[0]}. Ask a superuser.")
        raise ImmediateHttpResponse(response)

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, error: Any = None, exception: Any = None, extra_context: Any = None
    ) -> None:
        raise ImmediateHttpResponse(_failed(request, exception))


def publicly(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Runs one of allauth's views as if it were asked for by the public name, from which it builds the callback URL."""

    def public_view(request: HttpRequest, provider_id: str) -> HttpResponse:
        request.META["HTTP_HOST"] = urlsplit(conf().public_url).netloc
        try:
            return view(request, provider_id)
        except RequestException as error:
            return _failed(request, error)

    return public_view


def _failed(request: HttpRequest, cause: Exception | None) -> HttpResponse:
    if cause:
        logger.warning("Signing in with OIDC failed: %r", cause)
    return _refuse(request, "Single sign-on did not finish. Try again, or log in with a password.")


def _refuse(request: HttpRequest, sentence: str) -> HttpResponse:
    messages.error(request, sentence)
    return redirect("admin:login")

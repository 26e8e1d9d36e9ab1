"""Codes from an authenticator app."""

import base64
import secrets
from collections.abc import Callable
from typing import Any

from allauth.mfa import signals
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.utils import is_mfa_enabled
from cryptography.fernet import InvalidToken
from django.contrib import admin
from django.contrib.auth import logout
from django.contrib.auth.views import redirect_to_login
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from notifier import crypto
from notifier.conf import conf

_GAVE_CODE = "notifier_gave_code"
_BEFORE_ENROLLING = ("/admin/account/", "/admin/logout/")


@receiver([signals.authenticator_added, signals.authenticator_used])
def _note_code(request: HttpRequest, user: Any, **_: Any) -> None:
    request.session[_GAVE_CODE] = user.pk


def require_code(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Keeps the admin from sessions that have given no code, those opened before TOTP was set up included."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path_info.startswith("/admin/") and request.user.is_authenticated:
            if not is_mfa_enabled(request.user):
                if conf().totp == "required" and not request.path_info.startswith(_BEFORE_ENROLLING):
                    return redirect("mfa_activate_totp")
            elif request.session.get(_GAVE_CODE) != request.user.pk:
                logout(request)
                return redirect_to_login(request.get_full_path())
        return respond(request)

    return middleware


class Codes(DefaultMFAAdapter):
    def can_delete_authenticator(self, authenticator: Any) -> bool:
        return conf().totp != "required"

    def encrypt(self, text: str) -> str:
        return crypto.seal(text.encode())

    def decrypt(self, encrypted_text: str) -> str:
        try:
            return crypto.unseal(encrypted_text).decode()
        except InvalidToken:
            # Sealed under another secret key: no code is right until `notifier reset-totp`.
            return base64.b32encode(secrets.token_bytes(20)).decode()


def admin_theme(request: HttpRequest) -> dict[str, Any]:
    """A context processor, since allauth's views know nothing of the admin."""
    return admin.site.each_context(request) if request.path_info.startswith("/admin/account/") else {}

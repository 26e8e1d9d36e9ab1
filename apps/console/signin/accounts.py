"""When allauth asks a person who is signed in to prove it again."""

import time
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from django.http import HttpRequest

FRESH_SECONDS = 300
_SIGNED_IN_AT = "notifier_signed_in_at"


class Accounts(DefaultAccountAdapter):
    def login(self, request: HttpRequest, user: Any) -> None:
        super().login(request, user)
        request.session[_SIGNED_IN_AT] = time.time()

    def is_reauthentication_required(self, **_: Any) -> bool:
        """Not just after signing in, nor of somebody with neither a password nor a code, who could never enrol."""
        fresh = time.time() < self.request.session.get(_SIGNED_IN_AT, 0) + FRESH_SECONDS
        return not fresh and bool(self.get_reauthentication_methods(self.request.user))

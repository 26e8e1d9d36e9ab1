"""Limits guesses at passwords, by account and by address.

A browser that has given an account's password before has a count of its own, so a stranger cannot lock it out.
"""

import ipaddress
import unicodedata

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from django_ratelimit.core import get_usage

from notifier import crypto

BY_ACCOUNT = "10/10m"
BY_ADDRESS = "50/10m"
COOKIE = "notifier_browser"
REMEMBERED_SECONDS = 365 * 24 * 3600


def wait(request: HttpRequest, username: str) -> int:
    """Count one attempt. Returns how many seconds until another is allowed, or 0 if this one is."""
    mark = _mark(username)
    if constant_time_compare(request.COOKIES.get(COOKIE, ""), mark):
        return _count(request, f"browser {mark}", BY_ACCOUNT)
    return _count(request, f"address {address(request)}", BY_ADDRESS) or _count(request, f"account {mark}", BY_ACCOUNT)


def remember(response: HttpResponse, username: str) -> None:
    secure = settings.SESSION_COOKIE_SECURE
    response.set_cookie(COOKIE, _mark(username), REMEMBERED_SECONDS, secure=secure, httponly=True, samesite="Lax")


def address(request: HttpRequest) -> str:
    """A peer on a private network is taken for a proxy, and believed about the last hop, which it wrote itself."""
    peer = _parsed(request.META.get("REMOTE_ADDR", ""))
    if peer is None or not peer.is_global:
        peer = _parsed(request.headers.get("X-Forwarded-For", "").rpartition(",")[2]) or peer
    return str(ipaddress.ip_network((int(peer), 64), strict=False) if peer and int(peer) >= 2**32 else peer)


def _parsed(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        found = ipaddress.ip_address(text.strip())
    except ValueError:
        return None
    return getattr(found, "ipv4_mapped", None) or found


def _mark(username: str) -> str:
    """The same for every spelling that the login form reads as one name."""
    return crypto.fingerprint(f"browser {unicodedata.normalize('NFKC', username.strip())!a}".encode())


def _count(request: HttpRequest, who: str, rate: str) -> int:
    usage = get_usage(request, "login", key=lambda *_: who, rate=rate, increment=True)  # type: ignore[no-untyped-call]
    return usage["time_left"] + 1 if usage and usage["should_limit"] else 0

"""Which web pages may use a user token."""

from functools import cache

from pydantic import HttpUrl

from notifier.conf import conf

REFUSAL = "This page's origin is not in NOTIFIER_ALLOWED_ORIGINS."


def allowed(origin: str | None) -> bool:
    """Browsers name the page in the Origin header. Native apps send none."""
    return origin is None or origin in conf().allowed_origins or origin == _origin_of(conf().public_url)


@cache
def _origin_of(url: str) -> str | None:
    return "/".join(str(HttpUrl(url)).split("/")[:3]) if url else None

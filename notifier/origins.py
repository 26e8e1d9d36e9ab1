"""Which web pages may use a user token."""

import re
from functools import cache

from pydantic import HttpUrl

from notifier.conf import conf

REFUSAL = "This page's origin is not in NOTIFIER_ALLOWED_ORIGINS."


def allowed(origin: str | None) -> bool:
    """Browsers name the page in the Origin header. Native apps send none."""
    return origin is None or origin in conf().allowed_origins or origin in _origins_of(conf().public_url)


@cache
def _origins_of(url: str) -> set[str]:
    own = "/".join(str(HttpUrl(url)).split("/")[:3]) if url else ""
    return {own, re.sub(r"//127\.0\.0\.1(?=:|$)", "//localhost", own)} - {""}

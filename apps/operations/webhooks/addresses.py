"""Where a webhook may go."""

from contextlib import suppress
from ipaddress import ip_address, ip_network

from pydantic import HttpUrl
from requests import RequestException
from requests_hardened.ip_filter import InvalidIPAddress, filter_host

# Azure's host agent and IPv6 site-local addresses, which requests-hardened takes for public ones.
_ALSO_PRIVATE = (ip_network("168.63.129.16/32"), ip_network("fec0::/10"))


class BadAddress(ValueError):
    """It reads as a sentence."""


def checked_url(text: str, *, allow_private: bool) -> str:
    """The URL as it will be called. It looks up no name: what a name leads to counts only when connecting."""
    try:
        url = HttpUrl(text)
    except ValueError:
        raise BadAddress("Must be a URL that starts with https:// or http://.") from None
    if url.username or url.password:
        raise BadAddress("May not hold a user name or a password. The signature proves who is calling.")
    if not allow_private and _is_address(host := host_of(str(url))):
        public_address(host)
    return str(url)


def host_of(url: str) -> str:
    """By the same parser as the HTTP client's, so that the two cannot read different hosts."""
    return (HttpUrl(url).host or "").strip("[]")


def public_address(host: str) -> str:
    """The address to connect to."""
    try:
        with suppress(InvalidIPAddress):
            address = ip_address(filter_host(host, 0, allow_loopback=False).strip("[]"))
            if not any(address in network for network in _ALSO_PRIVATE):
                return str(address)
    except (RequestException, UnicodeError):
        raise BadAddress(f"The name {host} could not be resolved.") from None
    raise BadAddress(f"{host} is a private address, or leads to one, and this webhook does not allow those.")


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True

"""Everything that is keyed by the secret key. The current key writes, and the old ones still read."""

import base64
import hashlib
from collections.abc import Iterator
from functools import cache
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.core import signing
from django.utils.crypto import salted_hmac

from notifier.conf import conf


def _secrets() -> tuple[str, ...]:
    """The current one first."""
    return (conf().secret_key or settings.SECRET_KEY, *conf().old_secret_keys)


@cache
def _key(purpose: str, secret: str) -> bytes:
    return salted_hmac("notifier", purpose, secret, algorithm="sha256").digest()


@cache
def _cipher(secrets: tuple[str, ...]) -> MultiFernet:
    return MultiFernet(Fernet(base64.urlsafe_b64encode(_key("seal", secret))) for secret in secrets)


def seal(data: bytes) -> str:
    return _cipher(_secrets()).encrypt(data).decode()


def unseal(sealed: str) -> bytes:
    """Raises cryptography's InvalidToken if it was sealed under a key that is not listed."""
    return _cipher(_secrets()).decrypt(sealed)


def reseal(sealed: str) -> str:
    """The same text if it is under the current key already. Raises as `unseal` does."""
    try:
        _cipher(_secrets()[:1]).decrypt(sealed)
    except InvalidToken:
        return seal(unseal(sealed))
    return sealed


def fingerprint(data: bytes) -> str:
    """A hash from which short data, such as a login code, cannot be guessed without the key."""
    return next(fingerprints(data))


def fingerprints(data: bytes) -> Iterator[str]:
    """Under each key in turn, to recognise one that was stored."""
    for secret in _secrets():
        yield hashlib.blake2b(data, key=_key("fingerprint", secret), digest_size=12).hexdigest()


def sign(purpose: str, claims: Any) -> str:
    """A URL-safe token. Anyone can read its claims."""
    return _signer(purpose, _secrets()).sign_object(claims)


def verify(purpose: str, token: str) -> Any:
    """The claims, or None if we did not sign this for this purpose."""
    try:
        return _signer(purpose, _secrets()).unsign_object(token)
    except signing.BadSignature:
        return None


@cache
def _signer(purpose: str, secrets: tuple[str, ...]) -> signing.Signer:
    current, *old = (_key("sign", secret) for secret in secrets)
    return signing.Signer(key=current, salt=purpose, sep=".", fallback_keys=list(old))

"""The signed links in messages. They name a person and no delivery, so they outlive retention.

Their key is in the database, apart from the secret key, so that replacing that one breaks no link in anybody's inbox.
"""

import hmac
from base64 import urlsafe_b64decode
from binascii import b2a_base64
from functools import cache
from hashlib import blake2b, sha256
from typing import NamedTuple

from notifier import sql
from notifier.conf import conf

_SIGNATURE_BYTES = 16
_URL_SAFE = bytes.maketrans(b"+/", b"-_")
# A longer id would not fit a mail header's line, so its hash stands for it, after a byte that UTF-8 never has.
_LONGEST_ID_BYTES = 255
_HASHED = b"\xff"
# As the index notifier_recipient_long_id has it. Postgres refuses the plainer convert_to() in an index.
_BY_HASH = rf"""
    SELECT user_id FROM notifier_recipients_recipient
    WHERE octet_length(user_id) > {_LONGEST_ID_BYTES}
      AND sha256(decode(replace(user_id, E'\\', E'\\\\'), 'escape')) = %(hash)s
"""


class Subscription(NamedTuple):
    user_id: str
    category: str
    channel: str
    origin: str = ""


def unsubscribe_url(user_id: str, category: str, channel: str, origin: str = "") -> str:
    subject = f"{category} {channel} {origin}".rstrip()
    return f"{conf().public_url}/unsubscribe/{_token(b'unsubscribe', user_id, subject)}"


def preferences_url(user_id: str) -> str:
    return f"{conf().public_url}/preferences/{_token(b'preferences', user_id)}"


def subscription_of(token: str) -> Subscription | None:
    """What an unsubscribe link turns off, or None if we did not make it."""
    claims = _claims(b"unsubscribe", token)
    return claims and Subscription(claims[0], *claims[1].split(" "))


def person_of(token: str) -> str | None:
    """Whose preferences a link opens, or None if we did not make it."""
    claims = _claims(b"preferences", token)
    return claims and claims[0]


@cache
def _signer(purpose: bytes) -> blake2b:
    [(key,)] = sql.run("SELECT key FROM notifier_recipients_link_key")
    return blake2b(purpose + b"\0", key=key, digest_size=_SIGNATURE_BYTES)


def _signature(purpose: bytes, claims: bytes) -> bytes:
    signer = _signer(purpose).copy()
    signer.update(claims)
    return signer.digest()


def _token(purpose: bytes, user_id: str, subject: str = "") -> str:
    person = user_id.encode()
    if len(person) > _LONGEST_ID_BYTES:
        person = _HASHED + sha256(person).digest()
    claims = b"%b\0%b" % (subject.encode(), person)
    # The signature comes last, and in hex: mail programs leave a final "-" or "_" out of a link in plain text.
    return b2a_base64(claims).translate(_URL_SAFE, b"=\n").decode() + _signature(purpose, claims).hex()


def _claims(purpose: bytes, token: str) -> tuple[str, str] | None:
    try:
        claims = urlsafe_b64decode(token[: -2 * _SIGNATURE_BYTES] + "==")
        signature = bytes.fromhex(token[-2 * _SIGNATURE_BYTES :])
    except ValueError:
        return None
    if not hmac.compare_digest(signature, _signature(purpose, claims)):
        return None
    subject, _, person = claims.partition(b"\0")
    if not person.startswith(_HASHED):
        return person.decode(), subject.decode()
    found = sql.run(_BY_HASH, {"hash": person.removeprefix(_HASHED)})
    return (found[0][0], subject.decode()) if found else None

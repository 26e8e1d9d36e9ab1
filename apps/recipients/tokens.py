"""User tokens: what a person's own browser or app shows, to reach that person's things and nothing else."""

import time
from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple

from pydantic import Field
from rest_framework.exceptions import AuthenticationFailed

from notifier import crypto
from notifier.api import Bearer, Grant
from notifier.validation import Input

PREFIX = "ntu_"
REFUSAL = "This user token is not valid, or has expired."
_PURPOSE = "user token"


class Wish(Input):
    expires_in: Annotated[int, Field(ge=1, le=24 * 3600, strict=True)] = 3600


def issue(user_id: str, seconds: int) -> dict[str, Any]:
    expires_at = int(time.time()) + seconds
    token = PREFIX + crypto.sign(_PURPOSE, [user_id, expires_at])
    return {"token": token, "expires_at": datetime.fromtimestamp(expires_at, UTC)}


class Claims(NamedTuple):
    user_id: str
    expires_at: int


def read(token: str) -> Claims | None:
    """None unless we issued it and it has not expired."""
    signed = token.startswith(PREFIX) and crypto.verify(_PURPOSE, token.removeprefix(PREFIX))
    return claims if signed and time.time() < (claims := Claims(*signed)).expires_at else None


class UserToken(Bearer):
    def grant(self, credential: str) -> Grant | None:
        if not credential.startswith(PREFIX):
            return None
        if not (claims := read(credential)):
            raise AuthenticationFailed(REFUSAL)
        return Grant(user_id=claims.user_id, source="User token")

"""How a text is encoded, and how many parts it is billed as (3GPP TS 23.038 and 23.040)."""

from typing import Literal, NamedTuple

_BASIC = frozenset(
    "@£$¥èéùìòÇ\nØø\rÅåΔ_ΦΓΛΩΠΨΣΘΞÆæßÉ !\"#¤%&'()*+,-./0123456789:;<=>?"
    "¡ABCDEFGHIJKLMNOPQRSTUVWXYZÄÖÑÜ§¿abcdefghijklmnopqrstuvwxyzäöñüà"
)
_ESCAPED = frozenset("\f^{}\\[~]|€")
_GSM = _BASIC | _ESCAPED


class Size(NamedTuple):
    encoding: Literal["GSM-7", "UCS-2"]
    parts: int


def measure(body: str) -> Size:
    if _GSM.issuperset(body):
        return Size("GSM-7", _parts([1 + (char in _ESCAPED) for char in body], alone=160, joined=153))
    return Size("UCS-2", _parts([1 + (char > "\uffff") for char in body], alone=70, joined=67))


def _parts(widths: list[int], *, alone: int, joined: int) -> int:
    if sum(widths) <= alone:
        return 1
    # A character of two units is never split between parts.
    parts, used = 1, 0
    for width in widths:
        if used + width > joined:
            parts, used = parts + 1, 0
        used += width
    return parts


def outside_gsm(body: str) -> list[str]:
    """The characters that force UCS-2, each once."""
    return [char for char in dict.fromkeys(body) if char not in _GSM]

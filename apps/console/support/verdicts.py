"""What became of a message, and what to do next, in words that support can pass on."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from django.utils import dateformat, timezone

from apps.catalog.definition import Definition
from apps.catalog.models import TRIAL
from apps.history.models import Delivery, Digest, Notification
from apps.intake.models import Refusal
from apps.recipients.browsing import moment
from apps.recipients.models import Block


class Verdict(NamedTuple):
    tone: str
    """A status, or `refused`."""
    headline: str
    next_step: str


_NOTHING = "Nothing needs doing."
_BY_ITSELF = "It will go by itself."
_ENGINEER = "Tell an engineer."

# A headline and a next step. {why} is the sentence that the pipeline recorded.
_WORDS = {
    ("queued", ""): ("Waiting: it is in line to be sent.", "If it waits more than a few minutes, tell an operator."),
    ("queued", "scheduled"): ("Waiting: it is scheduled for later. {why}", _BY_ITSELF),
    ("queued", "digest"): ("Waiting: it is being gathered into a digest. {why}", _BY_ITSELF),
    ("queued", "quiet_hours"): ("Waiting: it is too late in their day. {why}", _BY_ITSELF),
    ("queued", "capped"): ("Waiting: they have had enough for this hour. {why}", _BY_ITSELF),
    ("queued", "fallback"): ("Waiting: another channel goes first.", "It will go only if that one does not arrive."),
    ("queued", "retrying"): ("Waiting: it has not got through yet. {why}", "It will be tried again by itself."),
    ("queued", "paused"): ("Waiting: sending is paused. {why}", "Ask an operator when it will resume."),
    ("queued", "outcome_unknown"): (
        "Waiting: the provider gave no clear answer, so it may have arrived.",
        "Notifier is finding out. Ask them to look for it meanwhile.",
    ),
    ("failed", "rejected"): (
        "Failed: the provider or a filter refused this message. {why}",
        "The address is not to blame. If other messages fail so, tell an engineer.",
    ),
    ("failed", "bad_address"): (
        "Failed: this {address} does not work. {why}",
        "Check the {address} with them. {again}",
    ),
    ("failed", "bounced"): ("Failed: it bounced. {why}", "This {address} is not blocked and may work again. {again}"),
    ("failed", "render_error"): (
        "Failed: its template could not be filled in. {why}",
        "Ask an editor to mend the template. {again}",
    ),
    ("failed", "expired"): ("Failed: it expired before it could be sent.", "{again}"),
    ("failed", "attempts_exhausted"): (
        "Failed: the provider kept turning it away. {why}",
        "Ask an operator whether the provider is back. {again}",
    ),
    ("failed", "outcome_unknown"): (
        "Failed: the provider never said whether it took it, so it may have arrived.",
        "Ask whether they got it. {again}",
    ),
    ("suppressed", "opted_out"): (
        "Not sent: they have not agreed to this kind of message. {why}",
        "They can turn it on in their preferences.",
    ),
    ("suppressed", "muted"): ("Not sent: they muted this message.", "They can unmute it in their preferences."),
    ("suppressed", "address_blocked"): ("Not sent: this {address} was blocked. {why}", "It no longer is. {again}"),
    ("suppressed", "no_address"): ("Not sent: there was nowhere to send it. {why}", "{provide} {again}"),
    ("suppressed", "no_provider"): ("Not sent: there was no provider for it. {why}", _ENGINEER),
    ("suppressed", "not_allowed"): (
        "Not sent: this installation sends only to a list of test addresses.",
        "If this {address} should be on it, tell an engineer.",
    ),
    ("suppressed", "capped"): ("Not sent: they had had enough for that hour. {why}", _NOTHING),
    ("suppressed", "cooldown"): ("Not sent: it came too soon after another. {why}", "Point them to the earlier one."),
    ("suppressed", "superseded"): ("Not sent: a newer message replaced it.", "Look at the newer one."),
    ("suppressed", "cancelled"): ("Not sent: it was cancelled.", "Nothing needs doing, unless that was a mistake."),
    ("suppressed", "not_needed"): ("Not sent: another channel had already reached them.", _NOTHING),
}
_WHERE_TO_LOOK = {
    "email": "If they cannot find it, ask them to look in spam and other folders.",
    "sms": "If they cannot find it, check the number, and ask them to look among filtered texts.",
    "push": "If they did not see it, ask whether their device allows the app's notifications.",
    "in_app": "They will see it when they open their inbox.",
}
_ADDRESS = {"sms": "number", "push": "device"}
_PROVIDE = {"push": "Ask them to open the app and allow notifications."}
_BLOCKED = {
    Block.Reason.STOP: ("replied STOP", "They can text START."),
    Block.Reason.BOUNCED: ("bounced", "Check it with them. If it is right and works now, lift the block."),
    Block.Reason.COMPLAINED: ("reported a message as spam", "Only transactional messages still go to it."),
    Block.Reason.UNSUBSCRIBED: ("unsubscribed at the provider", "Only transactional messages still go to it."),
}


def day(at: datetime) -> str:
    local = timezone.localtime(at)
    return dateformat.format(local, "j F" if local.year == timezone.localdate().year else "j F Y")


def of_block(block: Block) -> tuple[str, str]:
    """What the address did, and the next step."""
    deed, next_step = _BLOCKED[Block.Reason(block.reason)]
    return f"{deed} on {day(block.created_at)}", next_step


def of_delivery(delivery: Delivery, blocks: Sequence[Block], template: Definition, *, resent: bool) -> Verdict:
    """`blocks` are those of its address, lifted or not."""
    status, channel = delivery.status, delivery.channel
    if status in ("sent", "delivered"):
        return Verdict(status, *_arrived(delivery))
    headline, next_step = _WORDS[status, delivery.reason]
    # A STOP matters most, since nothing that support does gets past it.
    standing = sorted(
        (b for b in blocks if not b.lifted_at), key=lambda b: list(_BLOCKED).index(Block.Reason(b.reason))
    )
    if delivery.reason == "address_blocked":
        if causes := [block for block in blocks if block.get_reason_display() in delivery.detail]:
            headline = f"Not sent: this {{address}} {of_block(causes[0])[0]}."
            if causes[0].lifted_at:
                next_step = f"That block was lifted on {day(causes[0].lifted_at)}. {{again}}"
    else:
        fatal = (Block.Reason.STOP, Block.Reason.BOUNCED) if status == "failed" else ()
        standing = [block for block in standing if block.reason in fatal]
    if standing:
        deed, next_step = of_block(standing[0])
        next_step = next_step if deed in headline else f"This {{address}} {deed}, and is blocked. {next_step}"
    elif channel == "push" and delivery.reason == "bad_address":
        next_step = "{provide} {again}"
    words = {
        "why": delivery.detail,
        "address": _ADDRESS.get(channel, "address"),
        "provide": _PROVIDE.get(channel, "Ask them to add one to their account."),
        "again": "It has been resent." if resent else _again(template),
    }
    return Verdict(status, headline.format(**words).strip(), next_step.format(**words))


def _again(template: Definition) -> str:
    if template.number == TRIAL:
        return "It was only a test by staff."
    if template.secret_params:
        return "They can ask for a new one."
    return "Later events will make a new digest." if template.digest else "You can resend it."


def _arrived(delivery: Delivery) -> tuple[str, str]:
    if delivery.clicked_at or delivery.opened_at:
        return f"Delivered, and they {'followed a link in' if delivery.clicked_at else 'opened'} it.", _NOTHING
    if delivery.status == "delivered":
        headline = "Delivered: it reached them."
    elif delivery.channel == "in_app":
        headline = "Sent: it is in their inbox."
    else:
        headline = "Sent: the provider took it, and has not said that it arrived."
    return headline, _WHERE_TO_LOOK[delivery.channel]


def of_unplanned(notification: Notification, digest: Digest | None) -> Verdict:
    """Of one that has no deliveries yet."""
    reason, why = "", ""
    if digest and digest.open:
        held = "Quiet hours or a cap keep that open."
        reason, why = "digest", held if digest.held else f"That closes on {moment(digest.closes_at)}."
    elif notification.scheduled_for and notification.scheduled_for > timezone.now():
        reason, why = "scheduled", f"It is due on {moment(notification.scheduled_for)}."
    headline, next_step = _WORDS["queued", reason]
    return Verdict("queued", headline.format(why=why), next_step)


def of_refusal(refusal: Refusal) -> Verdict:
    fault = "its event id had been used for another message." if refusal.conflict else "the request was invalid."
    why = "" if refusal.conflict else refusal.problems
    return Verdict("refused", f"Refused: {fault} {why}".strip(), "Nothing was sent. Pass this on to an engineer.")

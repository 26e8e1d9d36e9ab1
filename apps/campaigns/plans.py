"""What a campaign or a topic send is asked to do."""

from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, NaiveDatetime, StringConstraints, model_validator

from apps.campaigns import timing
from apps.campaigns.audiences import Audience
from apps.intake.requests import Sendable, SendRequest, within_horizon
from apps.recipients.addresses import Timezone
from notifier.errors import Invalid, Problem
from notifier.validation import Id, Input, Name

MAX_VARIANTS = 10
MAX_EXCLUDED = 10_000

Excluded = Annotated[list[Id], Field(max_length=MAX_EXCLUDED)]


class Variant(Input):
    template_id: Name
    weight: Annotated[int, Field(ge=1, le=1_000_000, strict=True)] = 1


class Repeat(Input):
    cron: Annotated[str, StringConstraints(max_length=200), AfterValidator(timing.checked_cron)]
    timezone: Timezone | None = None


def _local(moment: datetime) -> datetime:
    within_horizon(moment.replace(tzinfo=UTC))
    return moment


class TopicSend(Sendable):
    template_id: Name
    exclude: Excluded | None = None


class Plan(Sendable):
    name: Name
    template_id: Name | None = None
    variants: Annotated[list[Variant], Field(min_length=1, max_length=MAX_VARIANTS)] | None = None
    audience: Audience
    exclude: Excluded | None = None
    local_time: Annotated[NaiveDatetime, AfterValidator(_local)] | None = None
    """When to send, on each recipient's own clock."""
    repeat: Repeat | None = None
    rate: Annotated[float, Field(ge=0.001, le=1_000_000, strict=True)] | None = None
    """People a second."""

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if (self.template_id is None) == (self.variants is None):
            raise Invalid(Problem("template_id", "Give this or variants, and not both."))
        if self.local_time and (self.scheduled_for or self.repeat):
            raise Invalid(Problem("local_time", "Cannot be combined with scheduled_for or repeat."))
        if self.repeat and self.expires_at:
            raise Invalid(Problem("expires_at", "A repeating campaign cannot have one; give its template a ttl."))
        return self

    @property
    def weighted(self) -> list[Variant]:
        return self.variants or [Variant(template_id=self.template_id or "")]

    def request(self, template_id: str) -> SendRequest:
        """What each person's notification asks for, once it is their turn."""
        shared: dict[str, Any] = {name: getattr(self, name) for name in Sendable.model_fields}
        shared |= {"event_id": None, "scheduled_for": None}
        return SendRequest.model_construct(user_id="", template_id=template_id, **shared)

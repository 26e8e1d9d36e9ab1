"""What starting a draft now would do, and starting exactly that."""

from collections import Counter, defaultdict
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.campaigns import drafting, lifecycle, reach
from apps.campaigns.models import Campaign
from apps.catalog import checks, versions
from apps.catalog.definition import Definition
from apps.catalog.models import Version
from apps.console.editing import previews
from apps.console.editing.wording import sentence
from apps.recipients.models import Recipient
from notifier.errors import Conflict
from notifier.vocabulary import CHANNEL_NAMES, Channel

CHANGED = "This draft, or one of its templates, has changed since you reviewed it. Review it again."


class Message(NamedTuple):
    template: Definition
    channel: Channel
    locale: str

    @property
    def key(self) -> str:
        return f"{self.template.key}/{self.channel}/{self.locale}"

    @property
    def label(self) -> str:
        return f"{CHANNEL_NAMES[self.channel]} ({self.locale})"


class Review:
    """With the versions that are live now. Raises Invalid if the plan no longer fits them."""

    def __init__(self, campaign: Campaign) -> None:
        self.plan = campaign.plan
        fields = drafting.checked(self.plan)
        found = versions.load(fields["version_ids"])
        self.templates = [found[version_id] for version_id in fields["version_ids"]]
        self.fingerprint = fingerprint(fields["request"], fields["version_ids"])

    @property
    def people(self) -> QuerySet[Recipient]:
        return self.plan.audience.people(timezone.now()).exclude(pk__in=self.plan.exclude or ())

    @cached_property
    def messages(self) -> dict[str, Message]:
        """Each that somebody could get."""
        every = (
            Message(template, channel, template.locale_for(channel, self.plan.locale or locale))
            for template in self.templates
            for channel in self.plan.channels or template.channels
            for locale in (template.default_locale, *template.content)
        )
        return {message.key: message for message in every}

    def params(self, template: Definition) -> dict[str, Any]:
        return template.check_params(self.plan.template_params or {})

    def preview(self, message: Message) -> dict[str, Any]:
        """Raises Invalid."""
        version = Version(snapshot=self._snapshot(message))
        return previews.of_message(version, message.locale, message.channel)

    def faults(self) -> list[str]:
        """Why a message cannot be made with these params."""
        return [
            f"{message.template.key}: {sentence(problem)}"
            for message in self.messages.values()
            for problem in checks.example_problems(self._snapshot(message))
        ]

    def reach(self) -> dict[str, Any]:
        """Each variant is judged over the whole audience, and counts by its weight."""
        weights = [variant.weight for variant in self.plan.weighted]
        found = [reach.reach(self.people, template, self.plan.channels) for template in self.templates]
        rows: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for one, weight in zip(found, weights, strict=True):
            for name, split in {"": one, **{CHANNEL_NAMES[key]: own for key, own in one.channels.items()}}.items():
                for fate in ("reached", "excluded", "no_address"):
                    rows[name][fate] += getattr(split, fate) * weight
        counts = {name: {fate: round(n / sum(weights)) for fate, n in row.items()} for name, row in rows.items()}
        estimated = found[0].estimated or any(one != found[0] for one in found)
        return {"people": found[0].people, "overall": counts.pop(""), "channels": counts, "estimated": estimated}

    @cached_property
    def _versions(self) -> dict[int, Version]:
        return Version.objects.in_bulk([template.version_id for template in self.templates])

    def _snapshot(self, message: Message) -> dict[str, Any]:
        """Its template with no other message, and with the campaign's params as its examples."""
        template, channel, locale = message
        snapshot: dict[str, Any] = self._versions[template.version_id].snapshot
        given = self.params(template).items()
        own = {
            "params": {name: {"example": value, "required": True, "secret": False} for name, value in given},
            "content": {locale: {channel: template.content[locale][channel]}},
            "default_locale": locale,
        }
        return snapshot | {"spec": snapshot["spec"] | own}


def fingerprint(request: str, version_ids: object = None) -> str:
    return sha256(f"{version_ids}{request}".encode()).hexdigest()[:32]


@transaction.atomic
def start(campaign_id: UUID, reviewed: str) -> Campaign:
    """Raises Conflict or Invalid. Comparing afterwards, under its lock, leaves no moment for a change to slip in."""
    campaign = lifecycle.start(campaign_id)
    if fingerprint(campaign.request, campaign.version_ids) != reviewed:
        raise Conflict(CHANGED)
    return campaign

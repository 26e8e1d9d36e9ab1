"""What narrows a list of messages."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.utils import timezone

from apps.history.ids import first_id_at


@dataclass(frozen=True)
class Filters:
    channel: str = ""
    status: str = ""
    template: str = ""
    version_ids: list[int] | None = None
    """Those of the template."""
    campaign_id: UUID | None = None
    low: UUID = field(default=UUID(int=0))
    high: UUID = field(default_factory=lambda: first_id_at(timezone.now() + timedelta(days=1)))
    """Ids from `low` up to but not including `high`. Dates and paging both come down to these."""

    @property
    def lookups(self) -> dict[str, Any]:
        """For deliveries and for tallies."""
        given = {"channel": self.channel, "status": self.status, "campaign_id": self.campaign_id}
        versions = {} if self.version_ids is None else {"version_id__in": self.version_ids}
        return {name: value for name, value in given.items() if value} | versions

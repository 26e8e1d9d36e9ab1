"""The whole form, which turns its parts into a plan and stores it."""

from typing import Any

import orjson
from django.db import transaction
from django.http import QueryDict

from apps.campaigns import drafting
from apps.campaigns.models import Campaign
from apps.campaigns.plans import Plan
from apps.console.campaigning import reviewing, wording
from apps.console.campaigning.forms.audience import Who
from apps.console.campaigning.forms.basics import Basics, variants
from apps.console.campaigning.forms.params import Params
from apps.console.campaigning.forms.schedule import When
from notifier.errors import Conflict, Invalid
from notifier.validation import parse


class DraftForm:
    def __init__(self, campaign: Campaign | None, data: QueryDict | None = None, files: Any = None) -> None:
        self.campaign = campaign
        self.stored: dict[str, Any] = orjson.loads(campaign.request) if campaign else {}
        plan = campaign.plan if campaign else None
        current = reviewing.fingerprint(campaign.request) if campaign else ""
        self.revision = data.get("revision", "") if data else current
        """Of the draft as this person knows it. It moves on only when they are told of a change."""
        self.basics = Basics(data, self.stored, plan)
        self.variants, templates = variants(data, plan)
        self.params = Params(data, self.stored, templates)
        self.who = Who(data, self.stored, files)
        self.when = When(data, self.stored, plan)
        self.problems: list[str] = []
        """Those that belong to no one field."""

    def save(self) -> Campaign | None:
        """None if the form now has errors to show."""
        parts = (self.basics, self.params, self.who, self.when)
        if [form for form in (*parts, self.variants) if not form.is_valid()]:
            return None
        fields = self.stored | self.variants.share(self.stored)
        for part in parts:
            fields |= part.share()
        try:
            return self._store(parse(Plan, fields))
        except Invalid as error:
            homeless = [problem for problem in error.problems if not any(part.take(problem) for part in parts)]
            self.problems = [wording.sentence(problem) for problem in homeless]
        except Conflict as error:
            self.problems = [str(error)]
        return None

    @transaction.atomic
    def _store(self, plan: Plan) -> Campaign:
        if self.campaign is None:
            return drafting.create(plan)[0]
        current = Campaign.objects.select_for_update(no_key=True).filter(pk=self.campaign.pk).first()
        if current and reviewing.fingerprint(current.request) != self.revision:
            self.revision = reviewing.fingerprint(current.request)
            raise Conflict("This draft has changed since you opened it. Save again to replace that with what is here.")
        return drafting.revise(self.campaign.pk, plan)

from dataclasses import dataclass
from typing import Literal

from rest_framework.request import Request
from rest_framework.response import Response

from apps.campaigns import cancelling, drafting, lifecycle, results, topic_sends
from apps.campaigns.plans import Plan
from notifier.api import ApiView, json_body
from notifier.validation import parse

ACTIONS = {
    "start": lifecycle.start,
    "pause": lifecycle.pause,
    "resume": lifecycle.resume,
    "cancel": lifecycle.cancel,
    "resend": lifecycle.resend,
}
_REPLAYED = {"Idempotent-Replayed": "true"}


class CampaignsView(ApiView):
    scopes = ("campaigns",)

    def post(self, request: Request) -> Response:
        campaign, new = drafting.create(parse(Plan, json_body(request)))
        return Response(results.describe(campaign), status=201, headers=None if new else _REPLAYED)


class CampaignView(ApiView):
    scopes = ("campaigns", "history", "send")

    def get(self, request: Request, campaign_id: str) -> Response:
        return Response(results.describe(drafting.find(campaign_id)))


class ActionView(ApiView):
    scopes = ("campaigns",)

    def post(self, request: Request, campaign_id: str, action: str) -> Response:
        return Response(results.describe(ACTIONS[action](drafting.find(campaign_id).pk)))


@dataclass
class TopicReceipt:
    campaign_id: str
    status: Literal["accepted"] = "accepted"


class TopicSendView(ApiView):
    scopes = ("send",)

    def post(self, request: Request, key: str) -> Response:
        accepted = topic_sends.accept(key, json_body(request))
        return Response(TopicReceipt(accepted.id), status=202, headers=_REPLAYED if accepted.replayed else None)


class CancelView(ApiView):
    scopes = ("send",)

    def post(self, request: Request) -> Response:
        return Response(cancelling.cancel(json_body(request)))

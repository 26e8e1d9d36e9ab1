from dataclasses import dataclass
from typing import Any, Literal, cast
from uuid import UUID

from django.http import HttpResponse
from rest_framework import exceptions
from rest_framework.request import Request
from rest_framework.response import Response

from apps.history.models import Delivery
from apps.inbox import marking
from apps.providers.base import Provider
from apps.providers.configuration import configured
from apps.providers.receipts import Call, News, Receipt, TryLater, Unverified
from apps.receipts import parcels
from apps.recipients import replies
from notifier.api import ApiView, UserView, json_body, raw_body
from notifier.conf import conf
from notifier.errors import NotFound
from notifier.validation import Input, parse
from notifier.vocabulary import Channel


class Unavailable(exceptions.APIException):
    status_code = 503


class WebhookView(ApiView):
    """The provider's signature is the only credential."""

    def get_authenticators(self) -> list[Any]:
        return []

    def check_permissions(self, request: Request) -> None:
        pass

    def post(self, request: Request, name: str) -> HttpResponse:
        if not (provider := next((provider for provider in configured() if provider.name == name), None)):
            raise NotFound("No provider has this name.")
        # The signature covers the URL that the vendor called, not the one that a proxy passed on.
        query = request.META.get("QUERY_STRING")
        url = conf().public_url + request.path_info + (f"?{query}" if query else "")
        try:
            return self.take(provider, Call(url, request.headers, raw_body(request)))
        except Unverified as error:
            raise exceptions.PermissionDenied(str(error)) from None
        except TryLater as error:
            raise Unavailable(str(error)) from None

    def take(self, provider: Provider[Any], call: Call) -> HttpResponse:
        parcels.receive(provider.name, provider.channel, provider.read_receipts(call))
        return HttpResponse(status=204)


class InboundView(WebhookView):
    def take(self, provider: Provider[Any], call: Call) -> HttpResponse:
        meaning = ""
        if text := provider.read_inbound(call):
            meaning = replies.receive(provider.name, text.provider_id, text.address, text.text, text.keyword)
        content_type, body = provider.answer_inbound(meaning == "HELP")
        return HttpResponse(body, content_type=content_type)


class Acknowledgement(Input):
    delivery_id: UUID
    event: Literal["delivered", "opened"]


@dataclass
class Acknowledged:
    status: Literal["accepted"] = "accepted"


class AcknowledgeView(UserView):
    def post(self, request: Request) -> Response:
        word = parse(Acknowledgement, json_body(request))
        own = Delivery.objects.filter(pk=word.delivery_id, user_id=self.user_id, channel__in=("push", "in_app"))
        if not (channel := own.values_list("channel", flat=True).first()):
            raise NotFound("This person has no push or in-app message with this delivery_id.")
        parcels.receive(None, cast(Channel, channel), [Receipt(News(word.event), str(word.delivery_id))])
        return Response(Acknowledged(), status=202)


@dataclass
class Unread:
    unread: int


class MarkView(UserView):
    """The inbox's marks. They are served from here because seeing an item is also a receipt for its delivery."""

    def post(self, request: Request, mark: str) -> Response:
        selection = parse(marking.Selection, json_body(request))
        return Response(Unread(marking.mark(self.user_id, mark, selection, on_seen=_opened)))


def _opened(delivery_ids: list[str]) -> None:
    parcels.receive(None, "in_app", [Receipt(News.OPENED, id_) for id_ in delivery_ids])

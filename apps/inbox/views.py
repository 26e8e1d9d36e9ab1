from dataclasses import dataclass

from rest_framework.request import Request
from rest_framework.response import Response

from apps.inbox import reading
from apps.recipients import preferences, profiles
from apps.recipients.hosted.form import optional_categories
from apps.recipients.views import PageQuery
from notifier.api import UserView
from notifier.validation import parse
from notifier.vocabulary import Channel


class ListQuery(PageQuery):
    archived: bool = False


class ListView(UserView):
    def get(self, request: Request) -> Response:
        query = parse(ListQuery, {name: value for name, value in request.query_params.dict().items() if value})
        return Response(reading.listing(self.user_id, query.cursor, query.limit, query.archived))


@dataclass
class Switch:
    key: str
    name: str
    channels: dict[Channel, bool]


@dataclass
class Switches:
    user_id: str
    categories: list[Switch]
    opted_out: bool


class SwitchesView(UserView):
    def get(self, request: Request) -> Response:
        stored = preferences.describe(profiles.find(self.user_id))
        categories = [
            Switch(one.key, one.name, one.defaults | stored["categories"].get(one.key, {}))
            for one in optional_categories()
        ]
        return Response(Switches(self.user_id, categories, stored["opted_out"]))

from typing import Annotated, Any

from django.utils import timezone
from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response

from apps.recipients import audit, devices, locations, preferences, profiles, tokens, topics
from notifier.api import ApiView, grant_of, json_body
from notifier.validation import Input, parse


class RecipientView(ApiView):
    scopes = ("users",)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        profiles.user_id(kwargs["user_id"])


class ProfileView(RecipientView):
    def get(self, request: Request, user_id: str) -> Response:
        return Response(profiles.describe(profiles.find(user_id)))

    def put(self, request: Request, user_id: str) -> Response:
        profiles.save([(user_id, parse(profiles.Profile, json_body(request)))])
        return self.get(request, user_id)


class DevicesView(RecipientView):
    for_users = True

    def get(self, request: Request, user_id: str) -> Response:
        owned = profiles.find(user_id).device_set.order_by("-last_seen_at")
        return Response({"results": [devices.describe(device) for device in owned], "next": None})

    def post(self, request: Request, user_id: str) -> Response:
        device = devices.register(user_id, parse(devices.Registration, json_body(request)))
        return Response(devices.describe(device), status=201)

    def delete(self, request: Request, user_id: str) -> Response:
        devices.remove(
            user_id, parse(devices.Removal, json_body(request, optional=True) or request.query_params.dict())
        )
        return Response(status=204)


class PreferencesView(RecipientView):
    for_users = True

    def get(self, request: Request, user_id: str) -> Response:
        return Response(preferences.describe(profiles.find(user_id)))

    def put(self, request: Request, user_id: str) -> Response:
        choices = parse(preferences.Choices, json_body(request))
        return Response(preferences.describe(preferences.change(user_id, choices, grant_of(request).source)))


class PageQuery(Input):
    cursor: Annotated[int, Field(ge=1, lt=2**63)] | None = None
    limit: Annotated[int, Field(ge=1, le=200)] = 50


class ConsentHistoryView(RecipientView):
    def get(self, request: Request, user_id: str) -> Response:
        query = parse(PageQuery, {name: value for name, value in request.query_params.dict().items() if value})
        trail = audit.trail(profiles.find(user_id))
        found = list((trail.filter(id__lt=query.cursor) if query.cursor else trail)[: query.limit + 1])
        page = found[: query.limit]
        cursor = str(page[-1].pk) if len(found) > query.limit else None
        return Response({"results": [audit.describe(change) for change in page], "next": cursor})


class TokenView(RecipientView):
    def post(self, request: Request, user_id: str) -> Response:
        wish = parse(tokens.Wish, json_body(request, optional=True))
        profiles.save([(user_id, profiles.Profile())])
        return Response(tokens.issue(user_id, wish.expires_in), headers={"Cache-Control": "no-store"})


class LocationView(RecipientView):
    def put(self, request: Request, user_id: str) -> Response:
        position, now = parse(locations.Position, json_body(request)), timezone.now()
        locations.report(user_id, position, now)
        return Response({**position.model_dump(), "reported_at": now})

    def delete(self, request: Request, user_id: str) -> Response:
        locations.forget(user_id)
        return Response(status=204)


class SubscriberView(RecipientView):
    def put(self, request: Request, key: str, user_id: str) -> Response:
        topics.subscribe(key, [user_id])
        return Response(status=204)

    def delete(self, request: Request, key: str, user_id: str) -> Response:
        topics.unsubscribe(key, user_id)
        return Response(status=204)

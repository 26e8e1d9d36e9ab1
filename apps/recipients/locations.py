"""Keeps where each person last was."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from apps.recipients import profiles
from apps.recipients.models import Location
from notifier.validation import Input

RESOLUTION = 9
"""Of the stored H3 cells, which are about 400 m across."""

Latitude = Annotated[float, Field(ge=-90, le=90, strict=True, allow_inf_nan=False)]
Longitude = Annotated[float, Field(ge=-180, le=180, strict=True, allow_inf_nan=False)]


class Position(Input):
    lat: Latitude
    lng: Longitude


def cell_at(lat: float, lng: float) -> int:
    from h3.api import basic_int as h3

    return int(h3.latlng_to_cell(lat, lng, RESOLUTION))  # type: ignore[no-untyped-call]


def report(user_id: str, position: Position, now: datetime) -> None:
    profiles.save([(user_id, profiles.Profile())])
    # To a centimetre. Postgres raises an error for arithmetic that underflows, as it would with 1e-300.
    lat, lng = round(position.lat, 7), round(position.lng, 7)
    Location.objects.bulk_create(
        [Location(recipient_id=user_id, lat=lat, lng=lng, cell=cell_at(lat, lng), reported_at=now)],
        update_conflicts=True,
        unique_fields=["recipient"],
        update_fields=["lat", "lng", "cell", "reported_at"],
    )


def forget(user_id: str) -> None:
    Location.objects.filter(pk=user_id).delete()

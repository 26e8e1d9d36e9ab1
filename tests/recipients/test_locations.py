import pytest

from apps.recipients.locations import cell_at
from apps.recipients.models import Location
from tests.intake.callers import refused


def test_the_latest_location_is_kept_until_it_is_deleted(api):
    api("PUT", "users/shop/7/location", {"lat": 1, "lng": 2})
    first = Location.objects.get().reported_at
    assert api("PUT", "users/shop/7/location", {"lat": 38.72, "lng": -9.14}).json()["lat"] == 38.72
    kept = Location.objects.get()
    assert (kept.pk, kept.lat, kept.lng, kept.cell) == ("shop/7", 38.72, -9.14, cell_at(38.72, -9.14))
    assert kept.reported_at > first
    assert api("DELETE", "users/shop/7/location").status_code == 204
    assert not Location.objects.exists()


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"lat": 91, "lng": 0}, "lat"),
        ({"lat": True, "lng": 0}, "lat"),
        ({"lat": 0, "lng": float("nan")}, "lng"),
        ({"lat": 0}, "lng"),
    ],
)
def test_a_bad_position_is_refused(api, body, field):
    assert refused(api("PUT", "users/u1/location", body)) == field

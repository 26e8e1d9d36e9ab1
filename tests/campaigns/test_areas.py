import math
import random
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from django.db import transaction
from h3.api import basic_int as h3
from hypothesis import example, given, settings
from hypothesis import strategies as st

from apps.campaigns.areas import EARTH_KM, MAX_RANGES, Area, spread_km
from apps.recipients.locations import RESOLUTION, cell_at
from apps.recipients.models import Location
from notifier.errors import Invalid
from notifier.validation import parse

NOW = datetime(2027, 7, 1, tzinfo=UTC)
PENTAGONS = [h3.cell_to_latlng(cell) for cell in h3.get_pentagons(0)]
CENTRES = st.tuples(st.floats(-90, 90), st.floats(-180, 180)) | st.sampled_from(PENTAGONS)


def square(west, south, east, north):
    return [[west, south], [east, south], [east, north], [west, north], [west, south]]


def polygon(*rings):
    return {"type": "Polygon", "coordinates": list(rings)}


def wrapped(lng):
    return (lng + 180) % 360 - 180


def inside(area, points, age=timedelta()):
    """Those of the (lat, lng) points that the database finds."""
    parsed = parse(Area, area)
    assert parse(Area, parsed.model_dump(mode="json", exclude_none=True)) == parsed
    assert len(parsed.ranges()) <= MAX_RANGES
    with transaction.atomic():
        Location.objects.bulk_create(
            Location(recipient_id=str(n), lat=lat, lng=lng, cell=cell_at(lat, lng), reported_at=NOW - age)
            for n, (lat, lng) in enumerate(points)
        )
        found = set(parsed.locations(NOW).values_list("pk", flat=True))
        transaction.set_rollback(True)
    return [point for n, point in enumerate(points) if str(n) in found]


def travel(centre, km, bearing):
    lat, lng = map(math.radians, centre)
    up = (math.cos(lat) * math.cos(lng), math.cos(lat) * math.sin(lng), math.sin(lat))
    north = (-math.sin(lat) * math.cos(lng), -math.sin(lat) * math.sin(lng), math.cos(lat))
    east = (-math.sin(lng), math.cos(lng), 0)
    angle = km / EARTH_KM
    x, y, z = (
        u * math.cos(angle) + (n * math.cos(bearing) + e * math.sin(bearing)) * math.sin(angle)
        for u, n, e in zip(up, north, east, strict=True)
    )
    return round(math.degrees(math.atan2(z, math.hypot(x, y))), 9), round(math.degrees(math.atan2(y, x)), 9)


def encloses(ring, lng, lat):
    edges = [(a, b) for a, b in pairwise(ring) if (a[1] > lat) != (b[1] > lat)]
    return sum(lng < a[0] + (lat - a[1]) * (b[0] - a[0]) / (b[1] - a[1]) for a, b in edges) % 2 == 1


def test_no_location_is_further_from_an_ancestor_than_the_margin():
    chance = random.Random(1)
    points = [(math.degrees(math.asin(chance.uniform(-1, 1))), chance.uniform(-180, 180)) for _ in range(3000)]
    points += [travel(centre, 10 ** chance.uniform(-1, 3.3), n) for centre in PENTAGONS for n in range(200)]
    for point in points:
        for resolution in range(RESOLUTION + 1):
            centre = h3.cell_to_latlng(h3.cell_to_parent(cell_at(*point), resolution))
            assert h3.great_circle_distance(centre, point) < spread_km(resolution) * 0.608 / 0.65


@pytest.mark.django_db
@settings(max_examples=30)
@given(CENTRES, st.floats(-2, 4.29).map(lambda power: 10**power))
@example((90.0, 0.0), 5.0)
@example((-89.99, 20.0), 300.0)
@example((0.0, 180.0), 0.01)
@example((1e-300, -1e-300), 19_000.0)
def test_a_circle_is_exact_at_its_edge(centre, km):
    within = [travel(centre, km * share, n) for share in (0.3, 0.99) for n in range(20)]
    within += [travel(centre, km - 0.0001, n) for n in range(40)]
    beyond = [travel(centre, km + 0.0001, n) for n in range(40)]
    assert inside({"lat": centre[0], "lng": centre[1], "radius_km": km}, within + beyond) == within


@pytest.mark.django_db
@settings(max_examples=30)
@given(CENTRES, st.floats(-4, 1.9).map(lambda power: 10**power), st.integers(0, 1000))
@example((0.0, 180.0), 0.0001, 0)
@example((89.0, -179.0), 5.0, 0)
def test_a_polygon_with_a_hole_agrees_with_brute_force(centre, size, seed):
    chance, lat, lng = random.Random(seed), max(size - 90, min(90 - size, centre[0])), centre[1]

    def star(least, most):
        spokes = [(size * chance.uniform(least, most), n * math.tau / 9) for n in range(9)]
        ring = [[round(lng + far * math.cos(turn), 7), round(lat + far * math.sin(turn), 7)] for far, turn in spokes]
        return [*ring, ring[0]]

    outline, hole = star(0.5, 1), star(0.1, 0.4)
    points = [(lat + size * chance.uniform(-1, 1), lng + size * chance.uniform(-1, 1)) for _ in range(100)]
    points += [(y + (lat - y) / 1000, x + (lng - x) / 1000) for x, y in outline]
    expected = [(y, wrapped(x)) for y, x in points if encloses(outline, x, y) and not encloses(hole, x, y)]
    assert inside(polygon(outline, hole), [(y, wrapped(x)) for y, x in points]) == expected != []


@pytest.mark.django_db
def test_the_whole_earth_and_a_polar_cap():
    points = [(90, 0), (85, 180), (85, -180), (0, 0), (0, 180), (-90, 7)]
    assert inside({"lat": 0, "lng": 0, "radius_km": 20_040}, points) == points
    assert inside(polygon(square(-180, -90, 180, 90)), points) == points
    assert inside(polygon(square(-180, 80, 180, 90)), points) == points[:3]


@pytest.mark.django_db
def test_features_add_up_and_old_locations_do_not_count():
    halves = {"type": "MultiPolygon", "coordinates": [[square(179, 0, 180, 1)], [square(-180, 0, -179, 1)]]}
    shapes = [halves, polygon(square(0, 0, 2, 2)), polygon(square(1, 1, 3, 3))]
    features = [{"type": "Feature", "properties": None, "geometry": shape} for shape in shapes]
    area = {"type": "FeatureCollection", "name": "zones", "features": features}
    points = [(0.5, 179.5), (0.5, -179.5), (1.5, 1.5), (0.5, 2.5)]
    assert inside(area, points, timedelta(hours=23)) == points[:3]
    assert inside(area, points, timedelta(hours=25)) == []
    assert inside(area | {"max_age_hours": 48}, points, timedelta(hours=25)) == points[:3]


@pytest.mark.parametrize(
    ("area", "cause"),
    [
        ({}, "either GeoJSON"),
        ({"lat": 1, "lng": 2}, "either GeoJSON"),
        (polygon(square(0, 0, 1, 1)) | {"radius_km": 1}, "either GeoJSON"),
        (polygon(square(0, 0, 1, 1)) | {"max_age": 1}, "max_age: Unknown"),
        ({"lat": 91, "lng": 2, "radius_km": 1}, "lat:"),
        ({"lat": 1, "lng": 2, "radius_km": float("nan")}, "radius_km:"),
        ({"type": "Point", "coordinates": [1, 2]}, "must be a Polygon"),
        ({"type": "FeatureCollection", "features": []}, "0 polygons"),
        (polygon(*square(0, 0, 1, 1)), "A point is"),
        (polygon(square(37, -122, 38, -121)), "in that order"),
        (polygon(square(0, 0, 1, 1)[:-1]), "must end"),
        (polygon(square(170, 0, -170, 1)), "either way round"),
        (polygon(square(0, 0, 1, 1) * 2001), "limit is 10,000"),
    ],
)
def test_a_bad_area_is_refused_with_its_cause(area, cause):
    with pytest.raises(Invalid, match=cause):
        parse(Area, area)

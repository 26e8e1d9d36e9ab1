"""Circles and polygons over people's locations: H3 cells find the candidates, and an exact test decides."""

# h3 has no annotations.
# mypy: allow-untyped-calls

import math
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from typing import Annotated, Any, Literal, NamedTuple, Self

from django.db.models import BooleanField, Q, QuerySet
from django.db.models.expressions import RawSQL
from h3.api import basic_int as h3
from pydantic import Field, model_validator

from apps.recipients.locations import RESOLUTION, Latitude, Longitude
from apps.recipients.models import Location
from notifier.validation import Input

EARTH_KM = 6371.007180918475
"""The radius of H3's sphere."""
MAX_POLYGONS = 200
MAX_VERTICES = 10_000
MAX_RANGES = 122
"""As many as H3 has base cells, so that the whole Earth fits."""

Ring = list[list[float]]
"""Of [lng, lat], as in GeoJSON."""
Ranges = tuple[tuple[int, int], ...]

MEMBERS = ("type", "coordinates", "geometry", "geometries", "features", "properties", "bbox", "crs", "id", "name")
"""Those that a GeoJSON object may have."""
# Postgres takes a point to be on an edge within a tolerance of 1e-6, which in degrees is 100 m beside a 100 m edge.
_SCALE = 10**7
_IN_CIRCLE = """
    sind((lat - %s) / 2) ^ 2 + cosd(lat) * cosd(%s) * sind((lng - %s) / 2) ^ 2 <= %s
"""
_IN_BOX = "lat BETWEEN %s AND %s AND lng + %s BETWEEN %s AND %s"
_IN_RING = f"%s::polygon @> point((lng + %s) * {_SCALE}, lat * {_SCALE})"


class Box(NamedTuple):
    south: float
    north: float
    west: float
    east: float

    @classmethod
    def around(cls, ring: Ring) -> Self:
        lngs, lats = zip(*ring, strict=True)
        return cls(min(lats), max(lats), min(lngs), max(lngs))

    def is_near(self, lat: float, lng: float, km: float) -> bool:
        """True at least whenever a point of the box is within `km` of this one."""
        angle = km / EARTH_KM
        tall = math.degrees(angle)
        if lat + tall < self.south or lat - tall > self.north:
            return False
        if abs(lat) + tall >= 90:
            return True
        wide = math.degrees(math.asin(min(1, math.sin(angle) / math.cos(math.radians(lat)))))
        from_middle = abs((lng - (self.west + self.east) / 2 + 180) % 360 - 180)
        return from_middle <= wide + (self.east - self.west) / 2


class Area(Input):
    """A circle, or GeoJSON. Features and collections are kept as the one MultiPolygon that they add up to."""

    type: Literal["Polygon", "MultiPolygon"] | None = None
    coordinates: list[Any] | None = None
    lat: Latitude | None = None
    lng: Longitude | None = None
    radius_km: Annotated[float, Field(ge=0.001, le=20_040, strict=True)] | None = None
    max_age_hours: Annotated[float, Field(gt=0, le=24 * 3660, strict=True)] = 24

    @model_validator(mode="before")
    @classmethod
    def _flatten(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = (*cls.model_fields, *MEMBERS)
        data = {name: value for name, value in data.items() if value is not None or name not in known}
        if "type" not in data:
            return data
        polygons = _checked(_polygons_in(data))
        rest = {name: value for name, value in data.items() if name not in MEMBERS}
        if len(polygons) == 1:
            return rest | {"type": "Polygon", "coordinates": polygons[0]}
        return rest | {"type": "MultiPolygon", "coordinates": polygons}

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        given = {name for name, value in self if value is not None} - {"max_age_hours"}
        if given not in ({"lat", "lng", "radius_km"}, {"type", "coordinates"}):
            raise ValueError("Must be either GeoJSON, or all of lat, lng and radius_km.")
        return self

    @property
    def circle(self) -> tuple[float, float, float] | None:
        if self.lat is None or self.lng is None or self.radius_km is None:
            return None
        return round(self.lat, 7), round(self.lng, 7), self.radius_km

    @property
    def polygons(self) -> list[list[Ring]]:
        """Each is an outline, then its holes."""
        if self.coordinates is None:
            return []
        return [self.coordinates] if self.type == "Polygon" else self.coordinates

    def ranges(self) -> Ranges:
        """Every location in the area has its cell in one of these."""
        if self.circle:
            return _cover_circle(*self.circle)
        return _cover_boxes(tuple(Box.around(outline) for outline, *_ in self.polygons))

    def locations(self, now: datetime) -> QuerySet[Location]:
        near = Q(*(("cell__range", cells) for cells in self.ranges()), _connector=Q.OR)
        test, params = _in_circle(*self.circle) if self.circle else _in_polygons(self.polygons)
        # CASE hides the test from the planner, which would expect it to pass almost nobody and so sort the whole area
        # again for each page of people.
        inside = RawSQL(f"CASE WHEN {test} THEN true ELSE false END", params, BooleanField())
        return Location.objects.filter(near, inside, reported_at__gte=now - timedelta(hours=self.max_age_hours))

    def in_words(self) -> str:
        if self.circle:
            lat, lng, km = self.circle
            place = f"within {km:,g} km of {abs(lat):g}° {'NS'[lat < 0]}, {abs(lng):g}° {'EW'[lng < 0]}"
        else:
            count = len(self.polygons)
            place = "inside a polygon" if count == 1 else f"inside any of {count} polygons"
        hours = "hour" if self.max_age_hours == 1 else f"{self.max_age_hours:,g} hours"
        return f"seen {place} in the last {hours}"


def _polygons_in(shape: Any, depth: int = 0) -> list[Any]:
    match shape:
        case {"type": "Polygon", "coordinates": list(rings)}:
            return [rings]
        case {"type": "MultiPolygon", "coordinates": list(polygons)}:
            return polygons
        case {"type": "Feature", "geometry": geometry} if depth < 2:
            return _polygons_in(geometry, 2)
        case {"type": "FeatureCollection", "features": list(features)} if depth == 0:
            return [polygon for feature in features for polygon in _polygons_in(feature, 1)]
    raise ValueError("GeoJSON must be a Polygon or a MultiPolygon, or a Feature or FeatureCollection of only those.")


def _checked(polygons: list[Any]) -> list[list[Ring]]:
    if not 1 <= len(polygons) <= MAX_POLYGONS:
        raise ValueError(f"Has {len(polygons):,} polygons; it needs 1 to {MAX_POLYGONS}.")
    if not all(isinstance(rings, list) and rings and all(isinstance(r, list) for r in rings) for rings in polygons):
        raise ValueError("A polygon's coordinates are a list of rings, each a list of [longitude, latitude].")
    if (count := sum(len(ring) for rings in polygons for ring in rings)) > MAX_VERTICES:
        raise ValueError(f"Has {count:,} points; the limit is {MAX_VERTICES:,}. Simplify its outline.")
    return [[_ring(ring) for ring in rings] for rings in polygons]


def _ring(positions: list[Any]) -> Ring:
    ring = [_position(position) for position in positions]
    if len({tuple(position) for position in ring}) < 3:
        raise ValueError("A ring needs at least three different points.")
    if ring[0] != ring[-1]:
        raise ValueError("A ring must end at the point where it starts.")
    for (start, _), (end, _) in pairwise(ring):
        if abs(end - start) > 180 and not abs(start) == abs(end) == 180:
            raise ValueError(
                f"The edge from longitude {start:g} to {end:g} could go either way round the Earth. To cross the "
                "antimeridian, count on past 180, as in 170 to 190; otherwise add a point between them."
            )
    return ring


def _position(position: Any) -> list[float]:
    match position:
        case [bool(), *_] | [_, bool(), *_]:
            pass
        case [int() | float() as lng, int() | float() as lat, *_] if -360 <= lng <= 360 and -90 <= lat <= 90:
            return [round(float(lng), 7), round(float(lat), 7)]
    raise ValueError("A point is [longitude, latitude], in that order and in degrees.")


def _in_circle(lat: float, lng: float, km: float) -> tuple[str, list[Any]]:
    angle = km / EARTH_KM
    return ("true", []) if angle >= math.pi else (_IN_CIRCLE, [lat, lat, lng, math.sin(angle / 2) ** 2])


def _in_polygons(polygons: Sequence[list[Ring]]) -> tuple[str, list[Any]]:
    tests: list[str] = []
    params: list[Any] = []
    for rings in polygons:
        box = Box.around(rings[0])
        for turn in (-360, 0, 360):
            if box.west <= turn + 180 and box.east >= turn - 180:
                tests.append(f"{_IN_BOX} AND " + " AND NOT ".join([_IN_RING] * len(rings)))
                params += (box.south, box.north, turn, box.west, box.east)
                for ring in rings:
                    params += (",".join(f"({lng * _SCALE},{lat * _SCALE})" for lng, lat in ring), turn)
    return " OR ".join(tests), params


def spread_km(resolution: int) -> float:
    """How far from a cell's centre a location can be whose own cell descends from it.

    Descendants overhang their ancestor, so its outline will not do. On the planes where H3 lays its grid, neighbouring
    centres are s = 0.382 Earth radii apart at resolution 0, and √7 times closer at each next one. A child's centre is
    at most one of its own steps from its parent's, which sums to s / (√7 - 1) = 0.608 s. That series also covers the
    last cell's own radius, 0.577 of its step, and projecting onto the sphere only shortens distances.
    """
    return 0.65 * 0.382 * EARTH_KM / math.sqrt(7**resolution)


@lru_cache(maxsize=64)
def _cover_circle(lat: float, lng: float, radius_km: float) -> Ranges:
    return _cover(lambda centre, km: h3.great_circle_distance(centre, (lat, lng)) <= radius_km + km)


@lru_cache(maxsize=64)
def _cover_boxes(boxes: tuple[Box, ...]) -> Ranges:
    return _cover(lambda centre, km: any(box.is_near(*centre, km) for box in boxes))


def _cover(is_near: Callable[[tuple[float, float], float], bool]) -> Ranges:
    """The finest cells, within the limit on their number, whose descendants can be in the area."""
    kept: list[int] = []
    candidates = h3.get_res0_cells()
    for resolution in range(RESOLUTION + 1):
        near = [cell for cell in candidates if is_near(h3.cell_to_latlng(cell), spread_km(resolution))]
        if len(near) > MAX_RANGES:
            break
        kept, candidates = near, [child for cell in near for child in h3.cell_to_children(cell)]
    return tuple(_descendants(cell) for cell in sorted(kept))


def _descendants(cell: int) -> tuple[int, int]:
    """An H3 index spells the path down from its base cell, so a cell's descendants are consecutive."""
    last = h3.cell_to_children_size(cell, RESOLUTION) - 1
    return h3.child_pos_to_cell(cell, RESOLUTION, 0), h3.child_pos_to_cell(cell, RESOLUTION, last)

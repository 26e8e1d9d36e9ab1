"""The forms in which an audience's area may be given. `Area` itself describes only what they are reduced to."""

from collections.abc import Iterable
from typing import Any

from apps.campaigns.areas import MAX_POLYGONS, MAX_VERTICES, MEMBERS

Schema = dict[str, Any]


def area(stored: Schema) -> Schema:
    fields = stored["properties"]
    age = {"max_age_hours": {"anyOf": [fields["max_age_hours"], {"type": "null"}]}}
    circle = {name: fields[name]["anyOf"][0] for name in ("lat", "lng", "radius_km")}

    degrees = [{"type": "number", "minimum": -most, "maximum": most} for most in (360, 90)]
    position = {"type": "array", "prefixItems": degrees, "minItems": 2, "description": "Longitude, then latitude."}
    rings = _array(_array(position, minItems=4), minItems=1)
    geometries = [
        _object("Polygon", coordinates=rings),
        _object("MultiPolygon", coordinates=_array(rings)),
    ]
    feature = _object("Feature", geometry={"anyOf": geometries})
    collection = _object("FeatureCollection", features=_array({"anyOf": [feature, *geometries]}, minItems=1))

    null = {"type": "null"}
    ignored = {_any_of(MEMBERS): {}, _any_of(circle): null}
    forms = [
        {"title": "Circle", "type": "object", "required": [*circle], "properties": circle | age}
        | {"patternProperties": {_any_of(MEMBERS): null}},
        *(
            form | {"properties": form["properties"] | age, "patternProperties": ignored}
            for form in (*geometries, feature, collection)
        ),
    ]
    return {
        "description": f"A circle, or GeoJSON with up to {MAX_POLYGONS} polygons and {MAX_VERTICES:,} points in all. "
        "It matches people seen there within `max_age_hours`.",
        "anyOf": [form | {"additionalProperties": False} for form in forms],
    }


def _any_of(names: Iterable[str]) -> str:
    return f"^({'|'.join(names)})$"


def _array(items: Schema, **limits: int) -> Schema:
    return {"type": "array", "items": items, **limits}


def _object(kind: str, **members: Schema) -> Schema:
    properties = {"type": {"type": "string", "const": kind}, **members}
    return {"title": kind, "type": "object", "required": [*properties], "properties": properties}

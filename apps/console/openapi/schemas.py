"""JSON Schemas of the types that requests are parsed into and answers are made of."""

from collections.abc import Iterable
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode

from apps.console.openapi import fields, geojson
from apps.console.openapi.geojson import Schema

_REFERENCE = "#/components/schemas/"


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def field_is_required(self, field: Any, total: bool) -> bool:
        """An answer has all its fields, defaults included."""
        return field["type"] == "dataclass-field" or super().field_is_required(field, total)

    def bytes_schema(self, schema: Any) -> Schema:
        return {"type": "string", "contentEncoding": "base64", "minLength": 1}

    def datetime_schema(self, schema: Any) -> Schema:
        """The format `date-time` always has an offset."""
        return {"type": "string"} if schema.get("tz_constraint") == "naive" else super().datetime_schema(schema)

    def sort(self, value: Schema, parent_key: str | None = None) -> Schema:
        return value


class Schemas:
    def __init__(self, requests: Iterable[Any], answers: Iterable[Any]) -> None:
        # One mode for both, so that a model which they share has one name.
        mode: JsonSchemaMode = "validation"
        inputs = [(shape, mode, TypeAdapter(shape)) for shape in dict.fromkeys((*requests, *answers))]
        found, shared = TypeAdapter.json_schemas(
            inputs, ref_template=_REFERENCE + "{model}", schema_generator=_Generator
        )
        self._found = {shape: schema for (shape, _), schema in found.items()}
        self.components: dict[str, Schema] = dict(sorted(shared["$defs"].items()))
        self.components["Area"] = geojson.area(self.components["Area"])
        for name, component in self.components.items():
            component["title"] = name.strip("_").replace("_", " of ")
            if properties := component.get("properties"):
                required_first = dict.fromkeys((*component.get("required", ()), *properties))
                component["properties"] = {key: properties[key] | fields.notes(name, key) for key in required_first}

    def of(self, shape: Any) -> Schema:
        return self._found[shape]


def query_fields(model: Any) -> Iterable[tuple[str, Schema, bool]]:
    """Each name, its schema and whether it is required. A query string cannot say `null`."""
    whole = TypeAdapter(model).json_schema(schema_generator=_Generator)
    for name, schema in whole["properties"].items():
        yield name, schema.get("anyOf", [schema])[0], name in whole.get("required", ())

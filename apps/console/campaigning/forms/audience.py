"""Who a draft is for."""

from typing import Any

import orjson
from django import forms
from django.http import QueryDict
from unfold import widgets

from apps.campaigns.areas import Area
from apps.console.campaigning.forms import parts
from apps.console.campaigning.forms.conditions import conditions
from apps.recipients import topics
from apps.recipients.models import Subscriber
from notifier.errors import Invalid
from notifier.validation import parse

LISTED_TOPICS = 1000
MAX_GEOJSON_BYTES = 5 << 20

_PLACES = {
    "anywhere": (),
    "circle": ("lat", "lng", "radius_km", "max_age_hours"),
    "shape": ("file", "shape", "max_age_hours"),
}


class Who(parts.Part):
    who = parts.radio("Send to", {"some": "People who match all of the following", "everyone": "Everyone"})
    topic = parts.text("Subscribed to", max_length=255, help_text="There are too many topics to list, so type its key.")
    place = parts.radio("Last seen", {"anywhere": "Anywhere, or never", "circle": "In a circle", "shape": "In an area"})
    lat = parts.number("Latitude")
    lng = parts.number("Longitude")
    radius_km = parts.number("Radius in km")
    file = forms.FileField(
        label="GeoJSON file",
        required=False,
        widget=widgets.UnfoldAdminFileFieldWidget,
        help_text=f"Polygons, as a map tool saves them. Up to {MAX_GEOJSON_BYTES >> 20} MiB.",
    )
    shape = forms.CharField(required=False, widget=forms.HiddenInput)
    """The polygons so far, since a browser forgets its file when the form comes back with an error."""
    max_age_hours = parts.number("Within the last hours", help_text="Older locations do not count.")
    places = {
        "audience.topic": "topic",
        **{f"audience.area.{name}": name for name in _PLACES["circle"]},
        "audience.area": "place",
    }

    def __init__(self, data: QueryDict | None, stored: dict[str, Any], files: Any) -> None:
        super().__init__(data, stored, files)
        self.before: dict[str, Any] = stored.get("audience", {})
        area, topic = self.before.get("area", {}), self.before.get("topic", "")
        self.conditions = conditions(data, self.before.get("attributes", {}))
        narrowed = area or topic or self.before.get("attributes")
        self.initial = {
            "who": "everyone" if self.before and not narrowed else "some",
            "topic": topic,
            "place": "shape" if "type" in area else "circle" if area else "anywhere",
            "shape": _packed(area) if "type" in area else "",
            "max_age_hours": parts.written(Area.model_fields["max_age_hours"].default),
            **{name: parts.written(area[name]) for name in _PLACES["circle"] if name in area},
        }
        if len(keys := topics.keys(LISTED_TOPICS + 1)) <= LISTED_TOPICS:
            choices = [("", "Any topic, or none"), *((key, key) for key in sorted({*keys, topic} - {""}))]
            self.fields["topic"].widget = widgets.UnfoldAdminSelectWidget(choices=choices)
            self.fields["topic"].help_text = ""

    def clean_topic(self) -> str:
        topic: str = self.cleaned_data["topic"]
        if topic not in ("", self.initial["topic"]) and not Subscriber.objects.filter(topic=topic).exists():
            raise forms.ValidationError("Nobody is subscribed to this topic.")
        return topic

    def clean_shape(self) -> dict[str, Any] | None:
        file = self.cleaned_data.get("file")
        try:
            if file and file.size > MAX_GEOJSON_BYTES:
                raise forms.ValidationError(f"The file is over {MAX_GEOJSON_BYTES >> 20} MiB. Simplify its outline.")
            source = file.read().removeprefix(b"\xef\xbb\xbf") if file else self.cleaned_data["shape"]
            polygons = _polygons(source) if file or source else None
        except forms.ValidationError as error:
            self.add_error("file", error)
            return None
        self.data["shape"] = _packed(polygons) if polygons else ""  # type: ignore[index]
        return polygons

    def clean(self) -> None:
        given = self.cleaned_data
        if given.get("who") == "everyone":
            self.ignore(self.fields)
            return
        used = _PLACES.get(given.get("place", ""), ())
        self.ignore({name for names in _PLACES.values() for name in names}.difference(used))
        self.require(*(name for name in used if name in _PLACES["circle"]))
        if "file" in used and not given.get("shape") and "file" not in self.errors:
            self.add_error("file", "Choose a file.")
        if not self.conditions.is_valid():
            self.add_error(None, "A filter needs mending.")
        elif not (self.errors or used or given["topic"] or self.conditions.attributes):
            self.add_error("who", "Choose a topic, a filter or a place, or else send to everyone.")

    def share(self) -> dict[str, Any]:
        given = self.cleaned_data
        if given["who"] == "everyone":
            return {"audience": {"all": True}}
        area = {name: given[name] for name in _PLACES[given["place"]] if name in _PLACES["circle"]}
        area |= given["shape"] if given["place"] == "shape" else {}
        narrowed = {"topic": given["topic"], "attributes": self.conditions.attributes, "area": area}
        return {"audience": {"all": self.before.get("all"), **{name: part or None for name, part in narrowed.items()}}}


def _polygons(source: bytes | str) -> dict[str, Any]:
    try:
        shape = orjson.loads(source)
    except orjson.JSONDecodeError as error:
        raise forms.ValidationError(f"This is not GeoJSON: it cannot be read from line {error.lineno} on.") from None
    if not isinstance(shape, dict) or not shape.get("type"):
        raise forms.ValidationError("This is not GeoJSON: it does not say what type of shape it holds.")
    # Map tools add members of their own.
    members = {name: shape[name] for name in ("type", "coordinates", "geometry", "features") if name in shape}
    try:
        return parse(Area, members).model_dump(include={"type", "coordinates"})
    except Invalid as error:
        raise forms.ValidationError(error.problems[0].message) from None


def _packed(area: dict[str, Any]) -> str:
    return orjson.dumps({"type": area["type"], "coordinates": area["coordinates"]}).decode()

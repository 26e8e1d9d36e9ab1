"""Who a campaign is for, as one query."""

import re
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Self

from django.db.models import BooleanField, Case, DecimalField, F, Func, Q, QuerySet, TextField, Value, When, lookups
from django.db.models.functions import Collate, Length, Lower
from pydantic import Discriminator, Field, PlainValidator, StrictBool, Tag, model_validator

from apps.campaigns.areas import Area
from apps.recipients.models import Recipient, Subscriber
from apps.recipients.topics import TopicKey
from notifier.validation import Input, Name, plain
from notifier.vocabulary import STAFF_PREFIX

MAX_CONDITIONS = 50
MAX_CHOICES = 1000
MAX_VALUE_LENGTH = 1000

Scalar = str | int | float | bool
_NUMBER = r"^[-+]?[0-9]+(\.[0-9]+)?$"
_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}"
_COMPARISONS = {
    "gt": (lookups.GreaterThan, "above"),
    "gte": (lookups.GreaterThanOrEqual, "at least"),
    "lt": (lookups.LessThan, "below"),
    "lte": (lookups.LessThanOrEqual, "at most"),
}


def _scalar(value: Any) -> Scalar:
    if not isinstance(value, Scalar):
        raise ValueError('Must be text, a number, true or false. To find people without it, use {"exists": false}.')
    if isinstance(value, str) and len(value) > MAX_VALUE_LENGTH:
        raise ValueError(f"A value has at most {MAX_VALUE_LENGTH:,} characters.")
    checked: Scalar = plain(value)
    return checked


def _choices(value: Any) -> Scalar | list[Scalar]:
    if not isinstance(value, list | tuple):
        return _scalar(value)
    if not 1 <= len(value) <= MAX_CHOICES:
        raise ValueError(f"A list needs 1 to {MAX_CHOICES:,} values.")
    return [_scalar(item) for item in value]


def _bound(value: Any) -> Scalar:
    if isinstance(value, bool) or not isinstance(value, Scalar):
        raise ValueError("Must be a number, or text such as a date.")
    return _scalar(value)


Choices = Annotated[Any, PlainValidator(_choices, json_schema_input_type=Scalar | list[Scalar])]
Bound = Annotated[Any, PlainValidator(_bound, json_schema_input_type=str | float)]


class Operators(Input):
    """All that are given must hold."""

    not_: Choices | None = Field(None, alias="not")
    gt: Bound | None = None
    gte: Bound | None = None
    lt: Bound | None = None
    lte: Bound | None = None
    exists: StrictBool | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if all(value is None for _, value in self):
            raise ValueError("Needs at least one of not, gt, gte, lt, lte and exists.")
        return self


# The tags are left out of an error's path: "[key]" by `parse`, and "" by `dotted`.
Condition = Annotated[
    Annotated[Operators, Tag("[key]")] | Annotated[Choices, Tag("")],
    Discriminator(lambda value: "[key]" if isinstance(value, dict | Operators) else ""),
]


class Audience(Input):
    """The people who meet every part that is given."""

    all: StrictBool | None = None
    topic: TopicKey | None = None
    attributes: Annotated[dict[Name, Condition], Field(max_length=MAX_CONDITIONS)] | None = None
    area: Area | None = None

    @model_validator(mode="after")
    def _says_who(self) -> Self:
        if not (self.all or self.topic or self.attributes or self.area):
            raise ValueError('Needs a topic, attributes or an area. For everyone, say {"all": true}.')
        return self

    def people(self, now: datetime, after: str = "") -> QuerySet[Recipient]:
        """Each person once. To page by user id, pass the last as `after`: Postgres does not carry `>` across a join."""
        people = Recipient.objects.filter(pk__gt=after)
        if not self.topic:
            people = people.exclude(pk__startswith=STAFF_PREFIX)
        else:
            subscribers = Subscriber.objects.filter(topic=self.topic, recipient_id__gt=after)
            people = people.filter(pk__in=subscribers.values("recipient_id"))
        if self.area:
            people = people.filter(pk__in=self.area.locations(now).filter(pk__gt=after).values("pk"))
        if self.attributes:
            met = Q(*(_meets(name, condition) for name, condition in self.attributes.items()))
            people = people.filter(_holds(met))
        return people

    def in_words(self) -> str:
        parts = [f"subscribed to {self.topic}"] if self.topic else []
        for name, condition in (self.attributes or {}).items():
            parts.append(f"whose {name} is {_condition_in_words(condition)}")
        if self.area:
            parts.append(self.area.in_words())
        return "People " + ", and ".join(parts) if parts else "Everyone"


def _holds(test: Q) -> Case:
    """Never null. It also keeps the planner from expecting so few matches that it scans everyone for each page."""
    return Case(When(test, then=True), default=False, output_field=BooleanField())


def _meets(name: str, condition: Any) -> Q:
    # Django's own key transform would take the name "2027" for a position in a list.
    text = Func(
        F("attributes"), Value(name), template="(%(expressions)s)", arg_joiner=" ->> ", output_field=TextField()
    )
    if not isinstance(condition, Operators):
        return _is_any(text, condition)
    tests = Q()
    if condition.exists is not None:
        tests &= Q(lookups.IsNull(text, not condition.exists))
    if condition.not_ is not None:
        tests &= ~Q(_holds(_is_any(text, condition.not_)))
    for operator, (compare, _) in _COMPARISONS.items():
        if (bound := getattr(condition, operator)) is None:
            continue
        if isinstance(bound, str) and not re.match(_NUMBER, bound):
            tests &= Q(compare(Collate(text, "C"), Value(bound, TextField())))
            if re.match(_DATE, bound):  # As text, 31/01/1999 comes after 2027-01-01.
                tests &= Q(lookups.Regex(text, _DATE))
        else:
            tests &= Q(compare(_as_number(text), Value(Decimal(str(bound)))))
    return tests


def _is_any(text: Func, choices: Scalar | list[Scalar]) -> Q:
    texts, truths, numbers = [], [], []
    for value in _listed(choices):
        if str(value).lower() in ("true", "false"):
            truths.append(str(value).lower())
        elif isinstance(value, str):
            texts.append(value)
        else:
            numbers.append(Decimal(str(value)))
    kinds = ((text, texts), (Lower(text), truths), (_as_number(text), numbers))
    return Q(*(lookups.In(stored, wanted) for stored, wanted in kinds if wanted), _connector=Q.OR)


def _as_number(text: Func) -> Case:
    """Null for what a cast would raise an error on."""
    fits = Q(lookups.LessThan(Length(text), MAX_VALUE_LENGTH), lookups.Regex(text, _NUMBER))
    return Case(When(fits, then=Func(text, template="%(expressions)s::numeric")), output_field=DecimalField())


def _listed(choices: Scalar | list[Scalar]) -> list[Scalar]:
    return choices if isinstance(choices, list) else [choices]


def _condition_in_words(condition: Any) -> str:
    if not isinstance(condition, Operators):
        return _choices_in_words(condition)
    parts = [] if condition.exists is None else ["set" if condition.exists else "not set"]
    if condition.not_ is not None:
        parts.append(f"not {_choices_in_words(condition.not_)}")
    for operator, (_, words) in _COMPARISONS.items():
        if (bound := getattr(condition, operator)) is not None:
            parts.append(f"{words} {bound}")
    return " and ".join(parts)


def _choices_in_words(choices: Scalar | list[Scalar]) -> str:
    *most, last = [f"“{value}”" if isinstance(value, str) else str(value).lower() for value in _listed(choices)]
    if len(most) > 5:
        most, last = most[:5], f"{len(most) - 4:,} others"
    return f"{', '.join(most)} or {last}" if most else last

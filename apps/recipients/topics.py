"""Who is in which topic."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator

from apps.recipients import profiles
from apps.recipients.models import Subscriber
from notifier import sql
from notifier.validation import Id, Input, parse


def _key(text: str) -> str:
    if "/" in text or not text.isprintable() or text != text.strip():
        raise ValueError("A topic's key has no slash, no unprintable character, and no space at either end.")
    return text


TopicKey = Annotated[Id, AfterValidator(_key)]


class _Topic(Input):
    topic: TopicKey


_SUBSCRIBE = """
    INSERT INTO notifier_recipients_subscriber (topic, user_id)
    SELECT %(topic)s, json_array_elements_text(%(user_ids)s::json) ON CONFLICT DO NOTHING
"""
# One index look-up for each topic, however many subscribers it has.
_KEYS = """
    WITH RECURSIVE found(topic) AS (
        SELECT min(topic) FROM notifier_recipients_subscriber
        UNION ALL
        SELECT (SELECT min(topic) FROM notifier_recipients_subscriber WHERE topic > found.topic)
        FROM found WHERE found.topic IS NOT NULL
    )
    SELECT topic FROM found WHERE topic IS NOT NULL LIMIT %(limit)s
"""


def key(value: object) -> str:
    return parse(_Topic, {"topic": value}).topic


def subscribe(topic: str, user_ids: Iterable[str]) -> None:
    """Unknown people are created."""
    topic, checked = key(topic), {profiles.user_id(user_id) for user_id in user_ids}
    unchanged = profiles.Profile()
    profiles.save((user_id, unchanged) for user_id in checked)
    add_known(topic, checked)


def add_known(topic: str, user_ids: Iterable[str]) -> None:
    """Subscribe people who exist, to a key that has been checked."""
    sql.run(_SUBSCRIBE, {"topic": topic, "user_ids": sql.as_json(sorted(user_ids))})


def unsubscribe(topic: str, user_id: str) -> None:
    Subscriber.objects.filter(topic=key(topic), recipient_id=profiles.user_id(user_id)).delete()


def keys(limit: int = 1000) -> list[str]:
    """The first topics that have anybody, in order."""
    return [topic for (topic,) in sql.run(_KEYS, {"limit": limit})]

"""Names fields and problems as an editor knows them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from apps.catalog.spec import EMAIL_FORMATS
from notifier.errors import Problem
from notifier.vocabulary import CHANNEL_NAMES

FORMAT_NAMES = {"body": "Markdown", "html": "HTML", "mjml": "MJML"}
_FIELDS = {"reply_to": "reply-to", "url": "link"}
_LINE = re.compile(r"Line (\d+): ")


def label(path: Sequence[str]) -> str:
    """Of a locale, a channel and a field, or as many of them as there are; or of a layout's field."""
    match path:
        case ["format" | "source" as name]:
            return name.capitalize()
        case [locale]:
            return f"Language {locale}"
        case [locale, channel, *field]:
            words = [CHANNEL_NAMES.get(channel, channel), *(_FIELDS.get(name, name) for name in field)]
            return f"{' '.join(words)} ({locale})"
    return ""


def pointed(problems: Iterable[Problem]) -> list[dict[str, Any]]:
    """Each with the field and the line that the editor should go to, where there is one."""
    return [_pointed(problem) for problem in problems]


def sentence(problem: Problem) -> str:
    found = _pointed(problem)
    place = ", line ".join(str(part) for part in (found["label"], found["line"]) if part)
    return f"{place}: {found['message']}" if place else found["message"]


def _pointed(problem: Problem) -> dict[str, Any]:
    path: list[str] = []
    name = ""
    match problem.field.split(".", 4):
        case ["content" | "text", locale, "email", field] if field in EMAIL_FORMATS:
            path = [locale, "email", "body"]
        case ["content" | "text", *rest]:
            path = rest
        case ["html" | "mjml"]:
            path = ["source"]
        case ["templates", *_]:
            key, _, field = problem.field.removeprefix("templates.").rpartition(".content.")
            name = f"{key}, {_pointed(Problem(f'content.{field}', ''))['label']}" if key else field
    line = _LINE.match(problem.message)
    message = problem.message[line.end() :] if line else problem.message
    return {"path": path, "label": name or label(path), "line": line and int(line[1]), "message": message}

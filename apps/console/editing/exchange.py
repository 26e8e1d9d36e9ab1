"""What the editor's page and its views say to each other."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import orjson
from django.http import HttpRequest, JsonResponse
from django.template.loader import render_to_string
from pydantic import BaseModel

from apps.catalog.merging import differences, merged
from apps.console.editing import diffs
from apps.console.editing.wording import pointed
from apps.console.pages import View, guard
from notifier.errors import Invalid, Problem
from notifier.validation import parse

CHANGE_TEMPLATE = "notifier_catalog.change_template"
PUBLISH = "notifier_catalog.publish_template"
CHANGE_LAYOUT = "notifier_catalog.change_layout"
MAX_BODY = 16 * 1024 * 1024

Shape = TypeVar("Shape", bound=BaseModel)


def allow(method: str, *permissions: str) -> Callable[[View], View]:
    """The admin has checked that this person may view the object. What the view refuses is answered with 422."""

    def decorate(view: View) -> View:
        @guard(method, lambda request: request.user.has_perms(permissions))
        @wraps(view)
        def answered(request: HttpRequest, obj: Any) -> Any:
            try:
                return view(request, obj)
            except Invalid as error:
                return JsonResponse({"problems": pointed(error.problems)}, status=422)

        return answered

    return decorate


def read(request: HttpRequest, shape: type[Shape]) -> Shape:
    """A template in many languages can be past Django's limit for forms, so this has its own."""
    body = request.read(MAX_BODY + 1) if request.content_type == "application/json" else b""
    if len(body) > MAX_BODY:
        raise Invalid(Problem("", f"This is more than the editor can take at once, {MAX_BODY >> 20} MiB."))
    try:
        return parse(shape, orjson.loads(body))
    except orjson.JSONDecodeError:
        raise Invalid(Problem("", "The request is not valid JSON, or holds half of a character.")) from None


def overtaken(base: Any, mine: Any, theirs: Any, *, who: str, state: dict[str, Any]) -> JsonResponse:
    """Tells someone what changed while they were editing, and gives them their own text with that worked in."""
    both = merged(base, mine, theirs)
    kept = [found.path for found in differences(theirs, both)]
    changes = [
        diffs.change(found)._replace(clashes=found.path in kept)
        for found in sorted(differences(base, theirs), key=lambda found: found.path)
    ]
    notice = render_to_string("notifier/editing/overtaken.html", {"who": who, "changes": changes})
    return JsonResponse({"state": state, "merged": both, "overtaken": notice}, status=409)

"""Assembles the OpenAPI document."""

import re
from functools import cache
from http import HTTPStatus
from typing import Any

from pydantic import TypeAdapter

from apps.console.openapi import fields
from apps.console.openapi.answers import Problem
from apps.console.openapi.operations import GROUPS, PATH_EXAMPLES, Operation
from apps.console.openapi.schemas import Schemas, query_fields
from notifier.api import MAX_BODY_BYTES, PROBLEM_JSON
from notifier.validation import Name

Json = dict[str, Any]

_INTRODUCTION = f"""\
Email, SMS, push and in-app notifications.

Bodies are JSON in UTF-8, of {MAX_BODY_BYTES >> 20} MiB at most, and unknown fields are refused.
Paths have no trailing slash. Errors are RFC 9457 problem details that name the field.
The examples fit the starter catalog.

The inbox also has a WebSocket, `/ws/inbox`. Send `{{"token", "after"}}`, with the last item's id or `null`.
You then get `{{"type": "item", "item", "unread"}}` and `{{"type": "unread", "unread"}}`.
"""
_BEARERS = {
    "apiKey": "For your servers. Make one with `notifier apikey create NAME`.",
    "userToken": "For one person's own browser or app. `POST /api/v1/users/{user_id}/token` issues one.",
}
_RETRY_AFTER = {"description": "Seconds to wait.", "schema": {"type": "integer", "minimum": 0}}
_REPLAYED = {
    "description": "Present if this `event_id` was accepted before. Then nothing new is sent.",
    "schema": {"type": "string", "enum": ["true"]},
}
_PROBLEMS: dict[int, tuple[str, Json]] = {
    400: ("The body did not arrive in full.", {}),
    401: (
        "The key or user token is missing, unknown, revoked or expired.",
        {"WWW-Authenticate": {"required": True, "schema": {"type": "string", "enum": ["Bearer"]}}},
    ),
    403: ("The credential does not open this, or the page's origin is not allowed.", {}),
    404: ("Nothing has this id.", {}),
    409: ("The `event_id` was used for something else, or the campaign's status does not allow this.", {}),
    413: ("The request is past a size limit.", {}),
    422: ("The request is invalid, and nothing was stored. `errors` names each field.", {}),
    429: ("The key is past its rate limit.", {"Retry-After": _RETRY_AFTER | {"required": True}}),
    503: (
        "A server that this needs did not answer. Try again, with the same `event_id`.",
        {"Retry-After": _RETRY_AFTER},
    ),
}


@cache
def document() -> Json:
    operations = [operation for group in GROUPS.values() for operation in group]
    schemas = Schemas(
        requests=(operation.body for operation in operations if operation.body),
        answers=(Problem, *(operation.answer for operation in operations if operation.answer)),
    )
    paths: dict[str, Json] = {}
    for tag, group in GROUPS.items():
        for operation in group:
            method, path = operation.request.split()
            paths.setdefault(path, {})[method.lower()] = {"tags": [tag], **_operation(operation, schemas)}
    problem = {PROBLEM_JSON: {"schema": schemas.of(Problem)}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Notifier API", "version": "1", "description": _INTRODUCTION},
        "tags": [{"name": tag} for tag in GROUPS],
        "paths": paths,
        "components": {
            "schemas": schemas.components,
            "responses": {
                f"Problem{status}": _present(description=meaning, headers=headers, content=problem)
                for status, (meaning, headers) in _PROBLEMS.items()
            },
            "securitySchemes": {
                name: {"type": "http", "scheme": "bearer", "description": use} for name, use in _BEARERS.items()
            },
        },
    }


def _operation(operation: Operation, schemas: Schemas) -> Json:
    scopes = operation.scopes or (operation.view.scopes if operation.view else ())
    for_users = bool(operation.view and operation.view.for_users)
    keys = [[scope, *operation.further_scopes] for scope in scopes]
    problems = set(operation.errors)
    for applies, statuses in (
        (operation.view, (401, 403, 503)),
        (scopes, (429,)),
        ("{" in operation.request, (404, 422)),
        (operation.query, (413, 422)),
        (operation.body, (400, 413, 422)),
        (operation.idempotent, (409,)),
    ):
        problems.update(statuses if applies else ())
    return _present(
        operationId=operation.id,
        summary=operation.summary,
        description="\n\n".join(filter(None, (operation.details, _bearers_in_words(keys, for_users)))),
        parameters=_parameters(operation),
        requestBody=operation.body and _body(operation, schemas),
    ) | {
        "security": [{"apiKey": needed} for needed in keys] + [{"userToken": []}] * for_users,
        "responses": _answers(operation, schemas)
        | {str(status): {"$ref": f"#/components/responses/Problem{status}"} for status in sorted(problems)},
    }


def _bearers_in_words(keys: list[list[str]], for_users: bool) -> str:
    scopes = " or ".join(" and ".join(f"`{scope}`" for scope in needed) for needed in keys)
    bearers = [f"an API key with the scope {scopes}"] if scopes else []
    bearers += ["that person's user token"] * for_users
    return f"Takes {', or '.join(bearers)}." if bearers else ""


def _parameters(operation: Operation) -> list[Json]:
    text = TypeAdapter(Name).json_schema()
    in_path = [
        {"name": name, "in": "path", "required": True, "schema": text, "example": PATH_EXAMPLES[name]}
        for name in re.findall(r"{(\w+)}", operation.request)
    ]
    in_query = [
        {"name": name, "in": "query", "required": required, "allowEmptyValue": not required}
        | {"schema": {"type": "string"} if name == "cursor" else schema}
        for name, schema, required in (query_fields(operation.query) if operation.query else ())
    ]
    return [one | _present(description=fields.MEANINGS.get(one["name"])) for one in in_path + in_query]


def _body(operation: Operation, schemas: Schemas) -> Json:
    examples = {name: {"value": value} for name, value in operation.examples.items()}
    content = {"schema": schemas.of(operation.body), "examples": examples}
    return {"required": not operation.body_optional, "content": {"application/json": content}}


def _answers(operation: Operation, schemas: Schemas) -> Json:
    def as_json(shape: Any) -> Json:
        return {"application/json": {"schema": schemas.of(shape)}}

    texts = {media: {"schema": {"type": "string"}} for media in operation.media}
    success = _present(
        description=HTTPStatus(operation.status).phrase,
        headers=operation.idempotent and {"Idempotent-Replayed": _REPLAYED},
        content=as_json(operation.answer) if operation.answer else texts,
    )
    return {str(operation.status): success} | {
        str(status): {"description": when, "content": as_json(shape)}
        for status, (when, shape) in operation.responses.items()
    }


def _present(**members: Any) -> Json:
    return {name: value for name, value in members.items() if value}

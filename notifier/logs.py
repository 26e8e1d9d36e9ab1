"""Logs as JSON Lines, or as text for a terminal. Neither holds an address, a body or a secret."""

import logging
import traceback
from collections.abc import MutableMapping
from typing import Any

import orjson

EventDict = MutableMapping[str, Any]


def configuration(level: str, form: str) -> dict[str, Any]:
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"line": {"()": formatter, "form": form}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
        # Below warnings, libraries log what they send.
        "root": {"handlers": ["stderr"], "level": max("WARNING", level.upper(), key=logging.getLevelName)},
        "loggers": {"django": {"handlers": [], "level": "ERROR"}, "apps": {"level": level.upper()}},
    }


def formatter(form: str) -> logging.Formatter:
    import structlog

    as_json = structlog.processors.JSONRenderer(lambda line, **_: orjson.dumps(line, default=str).decode())
    return structlog.stdlib.ProcessorFormatter(
        foreign_pre_chain=[
            structlog.processors.TimeStamper("iso", key="time"),
            structlog.stdlib.add_log_level,
            structlog.stdlib.add_logger_name,
            _with_fields,
            _without_quotes,
        ],
        processors=[
            structlog.stdlib.ProcessorFormatter.remove_processors_meta,
            as_json if form == "json" else structlog.dev.ConsoleRenderer(colors=False, timestamp_key="time"),
        ],
    )


def _with_fields(logger: object, method: str, line: EventDict) -> EventDict:
    record = line["_record"]
    line.update(getattr(record, "fields", {}))
    if request := getattr(record, "request", None):
        # Paths hold user ids and signed links.
        route = getattr(getattr(request, "resolver_match", None), "route", "")
        line["event"] = f"A request ended with status {getattr(record, 'status_code', 500)}."
        line["route"] = route
    return line


def _without_quotes(logger: object, method: str, line: EventDict) -> EventDict:
    """An exception's message may quote anything, such as the row that broke a constraint. Its kind and place do not."""
    error = (line.pop("exc_info", None) or (None, None))[1]
    told: dict[int, str] = {}
    while error is not None and id(error) not in told:
        kind = f"{type(error).__module__}.{type(error).__qualname__} {getattr(error, 'sqlstate', None) or ''}"
        told[id(error)] = "".join([*traceback.format_tb(error.__traceback__), kind.rstrip()])
        error = error.__cause__ or error.__context__
    if told:
        line["exception"] = "\nwhich led to:\n".join(reversed(told.values()))
    return line

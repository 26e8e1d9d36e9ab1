"""Lets any Python program call Notifier, whether or not it uses Django itself."""

import os
from collections.abc import Callable
from functools import partial, wraps
from importlib import import_module
from threading import RLock
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

_setting_up = RLock()


def with_django(function: Callable[P, R]) -> Callable[P, R]:
    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        from django.apps import apps
        from django.db import InterfaceError, OperationalError, connection

        if not apps.models_ready:
            _set_up()
        try:
            return function(*args, **kwargs)
        except (OperationalError, InterfaceError):
            # Outside a web request nothing else would replace a connection that has died.
            if not connection.in_atomic_block and connection.connection is not None and not connection.is_usable():
                connection.close()
            raise

    return call


async def off_loop(function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    """Run it where Django's async ORM runs its queries, and so on the same connection."""
    from asgiref.sync import sync_to_async

    return await sync_to_async(with_django(_tidily))(partial(function, *args, **kwargs))


def _tidily(call: Callable[[], R]) -> R:
    """A connection that the call opens is kept only as CONN_MAX_AGE allows: no request may end to see to that."""
    from django.db import connection

    opens = connection.connection is None
    try:
        return call()
    finally:
        if opens:
            connection.close_if_unusable_or_obsolete()


def _set_up() -> None:
    import django
    from django.conf import ENVIRONMENT_VARIABLE, settings

    from notifier.conf import conf

    with _setting_up:
        if not settings.configured and ENVIRONMENT_VARIABLE not in os.environ:
            conf().require("database_url", "secret_key")
            ours = {name: value for name, value in vars(import_module("notifier.settings")).items() if name.isupper()}
            # The program's logging stays its own, and so does the environment that its children inherit.
            settings.configure(**ours, LOGGING_CONFIG=None)
        django.setup()

"""Lets single requests that arrive together share one statement and one commit."""

import threading
from concurrent.futures import Future

from django.db import connection

from apps.intake.accepting import Answer, accept, is_ordinary

PATIENCE = 0.02
"""Seconds that a request waits for the statement before it, which may be stuck behind somebody's lock."""


class _Line:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: dict[Future[Answer], object] = {}
        self._storing = 0

    def accept(self, body: object) -> Answer:
        answer: Future[Answer] = Future()
        with self._changed:
            self._waiting[answer] = body
            self._changed.wait_for(lambda: answer not in self._waiting or not self._storing, PATIENCE)
            taken = {}
            if answer in self._waiting:
                taken, self._waiting = self._waiting, {}
                self._storing += 1
        if taken:
            self._store(taken)
        return answer.result()

    def _store(self, taken: dict[Future[Answer], object]) -> None:
        try:
            for future, answer in zip(taken, accept(list(taken.values())), strict=True):
                future.set_result(answer)
        except BaseException as error:
            for future in taken:
                future.set_exception(error)
        finally:
            with self._changed:
                self._storing -= 1
                self._changed.notify_all()


_line = _Line()


def accept_one(body: object) -> Answer:
    """A login code goes alone, so that it cannot share another request's wait for a lock."""
    if connection.in_atomic_block or not is_ordinary(body):
        return accept([body])[0]
    return _line.accept(body)

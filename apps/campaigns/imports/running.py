"""The scheduler's part: checks uploaded files, and writes those that staff confirmed."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import IO

from django.db import InterfaceError, OperationalError, transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now

from apps.campaigns.imports import lifecycle
from apps.campaigns.imports.checking import Summary, check
from apps.campaigns.imports.lifecycle import Status
from apps.campaigns.imports.models import Import, ImportBatch, ImportFault
from apps.campaigns.imports.tables import Refused
from apps.campaigns.imports.writing import write
from notifier import sql

logger = logging.getLogger(__name__)

MAX_CHECKS = 5
"""So that a file which kills the process cannot do so for ever."""
_LOCK = "hashtext('notifier import'), %(id)s::int"


def run_pending() -> None:
    """Does all that is due, which can take minutes. The process may be killed at any point, and others may run too."""
    lifecycle.tidy()
    for job in Import.objects.filter(cleared=False, status__in=(Status.CHECKING, Status.WRITING)).order_by("pk"):
        try:
            if job.status == Status.CHECKING:
                _check(job)
            else:
                while write_next(job):
                    pass
        except (OperationalError, InterfaceError):
            raise  # The next call carries on.
        except Refused as refusal:
            lifecycle.end(job, Status.FAILED, str(refusal))
        except Exception:
            logger.exception("Import %s failed", job.pk)
            lifecycle.end(job, Status.FAILED, "Something went wrong in Notifier. The scheduler's log has the cause.")


@transaction.atomic
def write_next(job: Import) -> bool:
    """Batches go in order, because a later row for a person wins."""
    writing = Import.objects.filter(pk=job.pk, status=Status.WRITING)
    if not writing.select_for_update(skip_locked=True).values_list("pk"):
        return False
    if (batch := job.batches.order_by("pk").first()) is None:
        lifecycle.end(job, Status.DONE)
        return False
    write(batch.patches, job.topic)
    writing.update(written=F("written") + batch.rows, changed_at=Now())
    batch.delete()
    return True


def _check(job: Import) -> None:
    """A check that was cut short starts again from the top."""
    with _alone(job) as alone, tempfile.TemporaryFile() as file:
        checking = Import.objects.filter(pk=job.pk, status=Status.CHECKING)
        if not alone or not checking.filter(checks=job.checks).update(checks=job.checks + 1, checked_bytes=0):
            return
        if job.checks >= MAX_CHECKS:
            raise Refused(f"The scheduler stopped {MAX_CHECKS} times while reading it. Split it, or save it as CSV.")
        job.batches.all().delete()
        job.faults.all().delete()
        for piece in list(job.pieces.order_by("pk").values_list("pk", flat=True)):
            file.writelines(job.pieces.filter(pk=piece).values_list("data", flat=True))
        file.seek(0)
        _stage(job, file, checking.filter(checks=job.checks + 1))


def _stage(job: Import, file: IO[bytes], ours: QuerySet[Import]) -> None:
    summary = Summary()
    for batch in check(file, summary, encoding=job.encoding, sheet=job.sheet):
        with transaction.atomic():
            if not ours.update(checked_bytes=file.tell(), summary=asdict(summary), changed_at=Now()):
                return
            ImportBatch.objects.create(job=job, rows=batch.good, patches=batch.patches)
            ImportFault.objects.bulk_create(ImportFault(job=job, **fault._asdict()) for fault in batch.faults)
    with transaction.atomic():
        if ours.update(status=Status.READY, summary=asdict(summary), changed_at=Now()):
            job.pieces.all().delete()


@contextmanager
def _alone(job: Import) -> Iterator[bool]:
    """A lock that ends with the connection, so a restart waits for no lease."""
    [(locked,)] = sql.run(f"SELECT pg_try_advisory_lock({_LOCK})", {"id": job.pk})
    try:
        yield locked
    finally:
        if locked:
            sql.run(f"SELECT pg_advisory_unlock({_LOCK})", {"id": job.pk})

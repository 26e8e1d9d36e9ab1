"""What staff, and the passing of time, do to an import."""

from datetime import timedelta
from typing import IO

from django.db import transaction
from django.db.models.functions import Now

from apps.campaigns.imports.models import Import, ImportBatch, ImportFault, ImportPiece

MAX_UPLOAD_BYTES = 200 * 2**20
PIECE_BYTES = 2**20
CONFIRM_WITHIN = timedelta(hours=24)
KEEP_BAD_ROWS = timedelta(days=7)

Status = Import.Status
UNFINISHED = (Status.CHECKING, Status.READY, Status.WRITING)


@transaction.atomic
def upload(job: Import, file: IO[bytes]) -> None:
    job.save()
    while data := file.read(PIECE_BYTES):
        ImportPiece.objects.create(job=job, data=data)


def confirm(job: Import) -> bool:
    ready = Import.objects.filter(pk=job.pk, status=Status.READY)
    return bool(ready.update(status=Status.WRITING, changed_at=Now()))


@transaction.atomic
def end(job: Import, status: Status, detail: str = "", *, when: tuple[Status, ...] = UNFINISHED) -> bool:
    """Rows that have been written stay."""
    ended = Import.objects.filter(pk=job.pk, status__in=when).update(status=status, detail=detail, changed_at=Now())
    if ended:
        ImportPiece.objects.filter(job=job).delete()
        ImportBatch.objects.filter(job=job).delete()
    return bool(ended)


def tidy() -> None:
    """Cancel what was abandoned, and delete the rows that old imports still show."""
    held = Import.objects.filter(cleared=False)
    for job in held.filter(status=Status.READY, changed_at__lt=Now() - CONFIRM_WITHIN):
        end(job, Status.CANCELLED, "Nobody confirmed it within a day.", when=(Status.READY,))
    for job in held.exclude(status__in=UNFINISHED).filter(changed_at__lt=Now() - KEEP_BAD_ROWS):
        ImportFault.objects.filter(job=job).delete()
        held.filter(pk=job.pk).update(cleared=True, summary=job.summary | {"first_rows": []})

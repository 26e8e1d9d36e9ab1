from django.db import models
from django.db.models.functions import Now


class Import(models.Model):
    """A spreadsheet that was uploaded in admin."""

    class Status(models.TextChoices):
        CHECKING = "checking"
        READY = "ready", "Waiting to be confirmed"
        WRITING = "writing", "Importing"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    filename = models.TextField("file")
    size = models.BigIntegerField()
    encoding = models.TextField(blank=True)
    sheet = models.TextField(blank=True)
    topic = models.TextField(blank=True)
    uploaded_by = models.TextField()
    status = models.CharField(max_length=9, choices=Status, default=Status.CHECKING)
    detail = models.TextField(blank=True, help_text="Why it failed or was cancelled.")
    checks = models.IntegerField(default=0, help_text="How often checking began. Only the latest may record anything.")
    checked_bytes = models.BigIntegerField(default=0)
    summary = models.JSONField(default=dict)
    written = models.BigIntegerField(default=0, help_text="Rows.")
    created_at = models.DateTimeField(db_default=Now())
    changed_at = models.DateTimeField(db_default=Now())
    cleared = models.BooleanField(default=False, help_text="Whether all that it held about people has been deleted.")

    class Meta:
        default_permissions = ("add", "view")
        indexes = [models.Index(fields=["status"], name="notifier_import_open", condition=models.Q(cleared=False))]

    def __str__(self) -> str:
        return self.filename


class ImportPiece(models.Model):
    """A part of the uploaded file, kept until that has been checked."""

    job = models.ForeignKey(Import, models.CASCADE, related_name="pieces")
    data = models.BinaryField()

    class Meta:
        default_permissions = ()


class ImportBatch(models.Model):
    """Checked rows. The transaction that writes them deletes this, so what is left is what remains to do."""

    job = models.ForeignKey(Import, models.CASCADE, related_name="batches", db_index=False)
    rows = models.IntegerField()
    patches = models.TextField()

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["job", "id"], name="notifier_import_batch")]


class ImportFault(models.Model):
    """A bad row."""

    job = models.ForeignKey(Import, models.CASCADE, related_name="faults", db_index=False)
    line = models.IntegerField()
    problem = models.TextField()
    cells = models.JSONField()

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["job", "line"], name="notifier_import_fault")]

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from apps.history.models import TimeOrdered

SCOPES = ("send", "users", "history", "campaigns", "metrics")
MAX_RATE = 1_000_000


class ApiKey(models.Model):
    """Only a hash of the key is kept. Keys are long and random, so a fast hash is enough."""

    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    ends_with = models.CharField(max_length=4, editable=False)
    scopes = models.JSONField()
    rate = models.PositiveIntegerField(
        "rate limit",
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(MAX_RATE)],
        help_text="Requests a second. A batch counts as one. Leave it empty for no limit.",
    )
    created_at = models.DateTimeField(auto_now_add=True)
    revoked_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = "API key"

    def __str__(self) -> str:
        return f"{self.name} (…{self.ends_with})"


class Refusal(TimeOrdered):
    """A send request that was refused: whom and what it named, and why. It holds no param's value."""

    user_id = models.TextField(db_collation="C")
    event_id = models.TextField(db_collation="C")
    template = models.TextField()
    email = models.TextField(db_collation="C", help_text="As an address key; or, if it is no address, in lower case.")
    phone = models.TextField(db_collation="C", help_text="As an address key; or, if it is no number, its digits.")
    conflict = models.BooleanField()
    problems = models.TextField()

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=["user_id", "id"], name="notifier_refusal_person"),
            models.Index(fields=["event_id"], name="notifier_refusal_event"),
            models.Index(fields=["email", "id"], name="notifier_refusal_email"),
            models.Index(fields=["phone", "id"], name="notifier_refusal_phone"),
        ]

from django.db import models
from django.db.models.functions import Now

from notifier.vocabulary import PLATFORMS


class Recipient(models.Model):
    """A person, known by the caller's own id. Not a Django user."""

    user_id = models.CharField(primary_key=True, max_length=255, db_collation="C")
    name = models.TextField(blank=True, default="", db_default="")
    email = models.TextField(blank=True, default="", db_default="")
    email_key = models.TextField(blank=True, default="", db_default="", editable=False, db_collation="C")
    phone = models.TextField(blank=True, default="", db_default="", db_collation="C")
    locale = models.TextField(blank=True, default="", db_default="")
    timezone = models.TextField(blank=True, default="", db_default="")
    attributes = models.JSONField(blank=True, default=dict, db_default={})
    preferences = models.JSONField(blank=True, default=dict, db_default={})
    created_at = models.DateTimeField(db_default=Now(), editable=False)

    class Meta:
        permissions = [("opt_out_recipient", "Can record an opt-out"), ("lift_block", "Can lift a bounce block")]
        indexes = [
            models.Index(fields=["email_key"], name="notifier_recipient_email", condition=~models.Q(email_key="")),
            models.Index(fields=["phone"], name="notifier_recipient_phone", condition=~models.Q(phone="")),
        ]

    def __str__(self) -> str:
        return self.name or self.user_id


class FormerAddress(models.Model):
    """An email address or number that a person no longer has. Triggers add these, and remove them with the person."""

    user_id = models.TextField(db_collation="C")
    address_key = models.TextField(db_collation="C")
    ended_at = models.DateTimeField(db_default=Now())

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["user_id", "address_key"], name="notifier_former_once")]
        indexes = [models.Index(fields=["address_key"], name="notifier_former_address")]


class Device(models.Model):
    """A push token. It has one owner at a time: whoever registered it last."""

    recipient = models.ForeignKey(Recipient, models.CASCADE, db_column="user_id", db_index=False)
    platform = models.CharField(max_length=8, choices=[(platform, platform) for platform in PLATFORMS])
    token = models.TextField(db_collation="C")
    keys = models.JSONField(null=True, blank=True, help_text="A Web Push subscription's public keys.")
    app_version = models.TextField(blank=True, default="", db_default="")
    last_seen_at = models.DateTimeField(db_default=Now())
    disabled_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["token"], name="notifier_device_one_owner")]
        indexes = [models.Index(fields=["recipient"], name="notifier_device_owner")]

    def __str__(self) -> str:
        return f"{self.platform} …{self.token[-8:]}"


class Subscriber(models.Model):
    """A person in a topic. A topic is only its key, and exists while it has anybody."""

    topic = models.TextField(db_collation="C")
    recipient = models.ForeignKey(Recipient, models.CASCADE, db_column="user_id", db_index=False, db_constraint=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["topic", "recipient"], name="notifier_subscriber_once")]
        indexes = [models.Index(fields=["recipient"], name="notifier_subscriber_person")]


class Location(models.Model):
    """Where a person last was."""

    recipient = models.OneToOneField(Recipient, models.CASCADE, primary_key=True, db_column="user_id")
    lat = models.FloatField()
    lng = models.FloatField()
    cell = models.BigIntegerField(help_text="Its H3 cell.")
    reported_at = models.DateTimeField()

    class Meta:
        indexes = [models.Index(fields=["cell"], name="notifier_location_cell")]


class Block(models.Model):
    """An email address or phone number that must not be used, whoever has it."""

    class Reason(models.TextChoices):
        BOUNCED = "bounced", "does not exist or cannot receive"
        COMPLAINED = "complained", "reported a message as spam"
        UNSUBSCRIBED = "unsubscribed", "unsubscribed at the provider"
        STOP = "stop", "replied STOP"

    address_key = models.TextField(db_collation="C")
    reason = models.CharField(max_length=12, choices=Reason)
    detail = models.TextField(blank=True)
    created_at = models.DateTimeField(db_default=Now())
    lifted_at = models.DateTimeField(null=True, help_text="A lifted block is kept, so that old news cannot restore it.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["address_key", "reason"], name="notifier_block_once")]

    def __str__(self) -> str:
        return f"{self.address_key} {self.get_reason_display()}"


class KeptOptOuts(models.Model):
    """What an erased person had said no to, until somebody is created with their user id."""

    digest = models.TextField(primary_key=True, db_collation="C", help_text="The keyed hash of their user id.")
    preferences = models.JSONField()

    class Meta:
        default_permissions = ()


class ErasedAddress(models.Model):
    """An address whose blocks are stored under its keyed hash."""

    digest = models.TextField(primary_key=True, db_collation="C")
    erased_at = models.DateTimeField(db_default=Now())

    class Meta:
        default_permissions = ()


class Reply(models.Model):
    """A text that somebody sent to our number."""

    address_key = models.TextField(db_collation="C")
    text = models.TextField()
    meaning = models.CharField(max_length=5, blank=True, help_text="STOP, START, HELP, or empty for anything else.")
    provider = models.TextField()
    provider_id = models.TextField()
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        verbose_name_plural = "replies"
        constraints = [models.UniqueConstraint(fields=["provider", "provider_id"], name="notifier_reply_once")]
        indexes = [models.Index(fields=["address_key"], name="notifier_reply_from")]

    def __str__(self) -> str:
        return self.text


class ConsentChange(models.Model):
    """A line of the audit trail, about either a person or an address."""

    user_id = models.TextField(null=True, db_collation="C")
    address_key = models.TextField(null=True, db_collation="C")
    setting = models.TextField()
    before = models.JSONField(null=True)
    after = models.JSONField(null=True)
    source = models.TextField()
    origin = models.TextField(db_default="", db_collation="C", help_text="The campaign whose link was used.")
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        indexes = [
            models.Index(fields=["user_id", "id"], name="notifier_consent_person"),
            models.Index(fields=["address_key", "id"], name="notifier_consent_address"),
            models.Index(fields=["origin"], name="notifier_consent_origin", condition=~models.Q(origin="")),
        ]

    def __str__(self) -> str:
        return self.setting


class StaffAction(models.Model):
    """Something that support did about a person or an address, and why."""

    class Kind(models.TextChoices):
        RESEND = "resend", "Resent"
        CANCEL = "cancel", "Cancelled"
        OPT_OUT = "opt_out", "Opt-out recorded"
        LIFT = "lift", "Block lifted"

    kind = models.CharField(max_length=7, choices=Kind)
    staff = models.TextField(help_text="Their user name, which outlasts their account.")
    note = models.TextField()
    detail = models.TextField()
    user_id = models.TextField(null=True, db_collation="C")
    address_key = models.TextField(null=True, db_collation="C")
    notification_id = models.UUIDField(null=True)
    delivery_id = models.UUIDField(null=True, help_text="The one that was resent.")
    resent_as = models.UUIDField(null=True, help_text="The new notification.")
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=["user_id", "id"], name="notifier_action_person"),
            models.Index(fields=["address_key", "id"], name="notifier_action_address"),
        ]

from django.apps import AppConfig


class InboxConfig(AppConfig):
    name = "apps.inbox"
    label = "notifier_inbox"
    verbose_name = "Inbox"
    default_auto_field = "django.db.models.BigAutoField"

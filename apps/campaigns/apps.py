from django.apps import AppConfig


class CampaignsConfig(AppConfig):
    name = "apps.campaigns"
    label = "notifier_campaigns"
    verbose_name = "Campaigns"
    default_auto_field = "django.db.models.BigAutoField"

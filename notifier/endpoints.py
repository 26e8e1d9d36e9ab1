"""Every URL but the admin's."""

from django.urls import include, path

urlpatterns = [
    path("api/v1/", include("apps.intake.urls")),
    path("api/v1/", include("apps.recipients.urls")),
    path("api/v1/", include("apps.history.urls")),
    path("api/v1/", include("apps.campaigns.urls")),
    path("", include("apps.inbox.urls")),
    path("", include("apps.receipts.urls")),
    path("", include("apps.recipients.hosted.urls")),
    path("", include("apps.operations.urls")),
    path("", include("apps.console.urls")),
]

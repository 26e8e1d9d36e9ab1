from django.contrib import admin
from django.urls import include, path, re_path
from django.views.generic import RedirectView

from notifier.api import unknown_path

handler403 = "apps.console.signin.views.forbidden"

urlpatterns = [
    path("api/v1/", include("apps.intake.urls")),
    path("api/v1/", include("apps.recipients.urls")),
    path("api/v1/", include("apps.history.urls")),
    path("api/v1/", include("apps.campaigns.urls")),
    path("", include("apps.inbox.urls")),
    path("", include("apps.receipts.urls")),
    path("", include("apps.recipients.hosted.urls")),
    path("", include("apps.operations.urls")),
    path("admin/sandbox/", include("apps.sandbox.urls")),
    path("", include("apps.console.urls")),
    re_path("^api/", unknown_path),
    path("admin/", include("apps.console.signin.urls")),
    path("admin/", admin.site.urls),
    path("admin", RedirectView.as_view(pattern_name="admin:index")),
    path("", RedirectView.as_view(pattern_name="admin:index")),
]

from django.contrib import admin
from django.urls import include, path, re_path
from django.views.generic import RedirectView

from notifier import endpoints
from notifier.api import unknown_path

handler403 = "apps.console.signin.views.forbidden"

urlpatterns = [
    *endpoints.urlpatterns,
    path("admin/sandbox/", include("apps.sandbox.urls")),
    re_path("^api/", unknown_path),
    path("admin/", include("apps.console.signin.urls")),
    path("admin/", admin.site.urls),
    path("admin", RedirectView.as_view(pattern_name="admin:index")),
    path("", RedirectView.as_view(pattern_name="admin:index")),
]

from django.urls import path, re_path

from apps.operations import views
from apps.recipients.urls import USER_ID

urlpatterns = [
    path("healthz", views.alive),
    path("readyz", views.ready),
    path("metrics", views.MetricsView.as_view()),
    re_path(f"^api/v1/users/{USER_ID}/export$", views.ExportView.as_view()),
    # This takes any path, so it comes after those of the recipients app.
    re_path(f"^api/v1/users/{USER_ID}$", views.PersonView.as_view()),
]

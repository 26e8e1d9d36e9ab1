from django.urls import path

from apps.intake import views

urlpatterns = [
    path("notifications", views.NotificationsView.as_view()),
    path("notifications/batch", views.BatchView.as_view()),
    path("notifications/explain", views.ExplainView.as_view()),
]

from django.urls import path

from apps.operations import views

urlpatterns = [path("healthz", views.alive), path("readyz", views.ready), path("metrics", views.MetricsView.as_view())]

from django.urls import path

from apps.console.openapi import views

urlpatterns = [path("api/v1/schema", views.schema), path("api/v1/docs", views.docs)]

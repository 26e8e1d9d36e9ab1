from django.urls import include, path

urlpatterns = [path("", include("apps.console.openapi.urls"))]

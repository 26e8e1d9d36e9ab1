from django.urls import path

from apps.inbox import views

urlpatterns = [
    path("api/v1/inbox", views.ListView.as_view()),
    path("api/v1/inbox/preferences", views.SwitchesView.as_view()),
]

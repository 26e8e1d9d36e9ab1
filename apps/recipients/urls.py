from django.urls import re_path

from apps.recipients import views

# A user id may contain slashes, as in gid://shop/Customer/7, but may not end in one.
USER_ID = r"(?P<user_id>[\s\S]*[^/])"
_USER = "^users/" + USER_ID

urlpatterns = [
    re_path(_USER + r"/devices$", views.DevicesView.as_view()),
    re_path(_USER + r"/location$", views.LocationView.as_view()),
    re_path(_USER + r"/preferences$", views.PreferencesView.as_view()),
    re_path(_USER + r"/preferences/history$", views.ConsentHistoryView.as_view()),
    re_path(_USER + r"/token$", views.TokenView.as_view()),
    re_path(r"^topics/(?P<key>[^/]+)/subscribers/" + USER_ID + "$", views.SubscriberView.as_view()),
]

from django.urls import path

from apps.campaigns import views

urlpatterns = [
    path("notifications/cancel", views.CancelView.as_view()),
    path("topics/<str:key>/notifications", views.TopicSendView.as_view()),
    path("campaigns", views.CampaignsView.as_view()),
    path("campaigns/<str:campaign_id>", views.CampaignView.as_view()),
    *(
        path(f"campaigns/<str:campaign_id>/{action}", views.ActionView.as_view(), {"action": action})
        for action in views.ACTIONS
    ),
]

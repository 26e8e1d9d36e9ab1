from django.db.transaction import non_atomic_requests
from django.urls import path

from apps.inbox.marking import MARKS
from apps.receipts import views

urlpatterns = [
    path("api/v1/receipts", views.AcknowledgeView.as_view()),
    *(path(f"api/v1/inbox/{mark}", non_atomic_requests(views.MarkView.as_view()), {"mark": mark}) for mark in MARKS),
    path("webhooks/<str:name>", views.WebhookView.as_view()),
    path("webhooks/<str:name>/inbound", views.InboundView.as_view()),
]

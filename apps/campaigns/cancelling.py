"""Carries out a caller's cancel request, which may also name topic sends and campaigns."""

from contextlib import suppress

from apps.campaigns import drafting, lifecycle
from apps.campaigns.models import Campaign
from apps.history import reports
from apps.history.models import Notification
from apps.intake.requests import CancelRequest
from apps.routing import cancelling
from notifier.errors import Conflict, NotFound
from notifier.results import Cancellation
from notifier.validation import parse


def cancel(body: object) -> Cancellation:
    """A send to many that has not chosen all its people yet counts as one more."""
    request = parse(CancelRequest, body)
    if request.notification_id is None:
        campaigns = list(Campaign.objects.filter(cancel_key=request.cancel_key).order_by("pk"))
        notifications = Notification.objects.filter(cancel_key=request.cancel_key)
    else:
        try:
            campaigns, notifications = [], Notification.objects.filter(pk=reports.find(request.notification_id).pk)
        except NotFound as error:
            campaigns = [_topic_send(request.notification_id, error)]
            notifications = Notification.objects.filter(campaign_id=campaigns[0].pk)
    cut_short = 0
    for campaign in campaigns:
        if not campaign.has_ended:
            with suppress(Conflict):
                stopped = lifecycle.cancel(campaign.pk)
                cut_short += not stopped.fanned_out or stopped.chunks.exists()
    done = cancelling.cancel(notifications)
    return Cancellation(done.cancelled + cut_short, done.too_late)


def _topic_send(id_: str, otherwise: NotFound) -> Campaign:
    with suppress(NotFound):
        if (campaign := drafting.find(id_)).topic:
            return campaign
    raise otherwise

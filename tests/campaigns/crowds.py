"""People for campaigns, and a way to run one."""

from collections import Counter

from apps.campaigns import drafting, lifecycle, results
from apps.campaigns.models import Campaign
from apps.campaigns.plans import Plan
from apps.history.models import Delivery
from apps.recipients import topics
from apps.recipients.models import Device, Recipient
from notifier.validation import parse


def crowd(count, topic="news", prefix="c", **fields):
    ids = [f"{prefix}{number:05}" for number in range(count)]
    Recipient.objects.bulk_create(
        Recipient(pk=id_, name=f"Name {id_}", email=f"{id_}@example.com", email_key=f"{id_}@example.com", **fields)
        for id_ in ids
    )
    Device.objects.bulk_create(Device(recipient_id=id_, platform="fcm", token=f"{id_}-device") for id_ in ids)
    topics.add_known(topic, ids)
    return ids


def started(**fields):
    plan = {"name": "Spring", "template_id": "offer", "channels": ["push"], "audience": {"topic": "news"}} | fields
    return lifecycle.start(drafting.create(parse(Plan, plan))[0].pk)


def status(campaign):
    return Campaign.objects.get(pk=campaign.pk).status


def finish(pipeline, campaign):
    pipeline.run(lambda: status(campaign) == "finished")


def counts(campaign):
    """They must add up to its deliveries."""
    counted = +Counter(results.results(campaign).counts)
    deliveries = Delivery.objects.filter(campaign_id__in=results.run_ids(campaign))
    assert counted == Counter(deliveries.values_list("status", flat=True))
    return dict(counted)

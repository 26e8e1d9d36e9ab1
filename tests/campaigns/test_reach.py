import notifier
from apps.campaigns.reach import EXACT_UP_TO, Reach, Split, reach
from apps.catalog import versions
from apps.recipients.models import Block, Recipient


def reach_of(template, channels=None):
    return reach(Recipient.objects.all(), versions.live([template])[template], channels)


def test_each_person_is_reached_excluded_or_without_an_address(catalog):
    for user_id in ("plain", "out", "blocked", "push_only"):
        notifier.set_recipient(user_id, email=f"{user_id}@example.com")
    notifier.set_recipient("never_opted_in", phone="+13035550101")
    notifier.set_preferences("out", opted_out=True)
    notifier.set_preferences("push_only", categories={"marketing": {"email": False}})
    for token in "ab":
        notifier.register_device("push_only", "fcm", token)
    Block.objects.create(address_key="blocked@example.com", reason="bounced")

    channels = {"email": Split(1, 2, 2), "sms": Split(0, 1, 4), "push": Split(1, 0, 4)}
    assert reach_of("offer") == Reach(2, 2, 1, people=5, channels=channels, estimated=False)
    assert reach_of("receipt", ["email"]) == Reach(3, 0, 2, 5, {"email": Split(3, 0, 2)}, False)


def test_nobody_is_not_an_error(catalog):
    assert reach_of("offer", ["sms"]) == Reach(0, 0, 0, 0, {"sms": Split(0, 0, 0)}, False)


def test_a_large_audience_is_sampled_from_end_to_end(catalog):
    Recipient.objects.bulk_create(Recipient(user_id=f"a{n}", email=f"{n}@example.com") for n in range(EXACT_UP_TO))
    assert not reach_of("offer", ["email"]).estimated
    Recipient.objects.bulk_create(Recipient(user_id=f"b{n}") for n in range(2000))
    found = reach_of("offer", ["email"])
    assert (found.people, found.estimated, found.reached + found.no_address) == (7000, True, 7000)
    assert abs(found.no_address - 2000) < 200  # Eight standard deviations.

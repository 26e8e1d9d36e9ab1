import time
from datetime import UTC, datetime, timedelta
from statistics import median
from urllib.parse import urlencode
from uuid import UUID

from django.contrib.auth.models import User
from django.test import Client
from django.urls import reverse

import notifier
from apps.history.ids import first_id_at
from apps.history.models import Delivery
from apps.recipients.models import Recipient
from benchmarks import filling
from benchmarks.bench import Bench
from benchmarks.errors import BenchmarkFailed
from benchmarks.filling import BUSIEST, OFFER, RARE
from benchmarks.registry import Result, scenario

REPEATS = 7
FOUND, ANY_ANSWER = 'id="result_list"', 'class="record support"'
FORMER = "given.up@example.com"

Pages = dict[str, tuple[str, str]]
"""By name: an address, and something that its answer must hold."""


@scenario("Notifier: the admin's pages over a large history, and over a tenth of it")
def measure(bench: Bench) -> Result:
    client = Client()
    client.force_login(User.objects.get_or_create(username="benchmark", is_staff=True, is_superuser=True)[0])
    deliveries, recipients = max(bench.scaled(1_000_000), 2000), max(bench.scaled(100_000), 200)
    busiest = deliveries // 10
    try:
        started = time.perf_counter()
        filling.fill(deliveries, recipients, busiest=busiest)
        filled = time.perf_counter() - started
        pages = _pages()
        small = _medians(client, pages)
        started = time.perf_counter()
        filling.fill(10 * deliveries, 10 * recipients)
        filled += time.perf_counter() - started
        large, size = _medians(client, pages), Delivery.objects.count()
    finally:
        filling.clear()
    slowest, steepest = max(large, key=large.__getitem__), max(large, key=lambda name: large[name] / small[name])
    return Result(
        f"at worst {large[slowest]:.0f} ms ({slowest}), "
        f"and {large[steepest] / small[steepest]:.2f} × the time at a tenth ({steepest})",
        [
            f"{size:,} deliveries and {10 * recipients:,} recipients, filled in {filled:.0f} s",
            f"the busiest person has about {busiest:,} notifications at both sizes",
            f"medians of {REPEATS}, through Django's whole stack but no web server",
            f"{'':<44}{'a tenth':>10}{'all':>10}",
            *(f"{name:<44}{small[name]:>7.1f} ms{large[name]:>7.1f} ms" for name in pages),
        ],
    )


def _medians(client: Client, pages: Pages) -> dict[str, float]:
    medians = {}
    for name, (address, expected) in pages.items():
        times = []
        for _ in range(REPEATS):
            started = time.perf_counter()
            response = client.get(address)
            times.append((time.perf_counter() - started) * 1000)
        if response.status_code != 200 or expected not in response.text:
            raise BenchmarkFailed(f"The page “{name}” answered {response.status_code}, without {expected!r}.")
        medians[name] = median(times)
    return medians


def _pages() -> Pages:
    week_ago = datetime.now(UTC) - timedelta(days=7)
    past = Delivery.objects.filter(pk__lt=first_id_at(week_ago), status="delivered").exclude(user_id=BUSIEST)
    email, text = (past.filter(channel=channel, campaign_id=None).latest("pk") for channel in ("email", "sms"))
    campaign = past.exclude(campaign_id=None).latest("pk").campaign_id
    person = Recipient.objects.get(pk=email.user_id)
    for address in (FORMER, person.email):
        notifier.set_recipient(person.pk, email=address)
    held = past.filter(channel="push").order_by("-pk").values_list("pk", flat=True)[:50]
    Delivery.objects.filter(pk__in=list(held)).update(status="queued", reason="quiet_hours", rank=0)

    def search(expected: str = FOUND, **query: object) -> tuple[str, str]:
        return f"{reverse('admin:notifier_history_delivery_changelist')}?{urlencode(query)}", expected

    def listed(model: str, expected: str = FOUND, **query: object) -> tuple[str, str]:
        return f"{reverse(f'admin:notifier_recipients_{model}_changelist')}?{urlencode(query)}", expected

    def detail(name: str, pk: object, expected: str) -> tuple[str, str]:
        return reverse(f"admin:notifier_{name}", args=[pk]), expected

    day, deep, event_id = week_ago.date(), first_id_at(week_ago), email.notification.event_id or ""
    return {
        "dashboard": ("/admin/", OFFER.key),
        "dashboard, 30 days": ("/admin/?days=30", OFFER.key),
        "deliveries": search(),
        "deliveries, a week back": search(before=deep),
        "by channel": search(channel="sms"),
        "by status, common": search(status="delivered"),
        "by status, failed": search(status="failed"),
        "by status, waiting": search(status="queued"),
        "by status, refused": search(status="refused"),
        "by template, common": search(template="past_order"),
        "by template, rare": search(template=RARE.key),
        "by date": search(since=day, until=day),
        "by campaign": search(campaign=campaign),
        "by campaign and status": search(ANY_ANSWER, campaign=campaign, status="failed"),
        "by an unknown campaign": search(ANY_ANSWER, campaign=UUID(int=1)),
        "by filters that few pass": search(ANY_ANSWER, template=RARE.key, status="suppressed"),
        "by filters that nothing passes": search(ANY_ANSWER, template=OFFER.key, channel="sms"),
        "by all filters": search(ANY_ANSWER, template="past_code", channel="sms", status="failed", until=day),
        "search: email": search(q=person.email.upper()),
        "search: former email": search(q=FORMER),
        "search: unknown email": search("Never requested", q="nobody@example.com"),
        "search: phone, no country code": search(q=person.phone[2:]),
        "search: unknown phone": search("Never requested", q="+1 999 555 0143"),
        "search: user id": search(q=person.pk),
        "search: event id": search(q=event_id),
        "search: start of an event id": search(q=event_id.removesuffix("update")),
        "search: start of all event ids": search(q="order-"),
        "search: notification id": search(q=email.notification_id),
        "search: delivery id": search(q=email.pk),
        "search: vendor's id, email": search(q=email.provider_id),
        "search: vendor's id, SMS": search(q=text.provider_id),
        "search: part of one address": search(q=person.email[3:].partition("@")[0] + "@"),
        "search: a whole name": search(q=person.name),
        "search: part of many names": search(q="son"),
        "search: part of all addresses": search(q="@example"),
        "search: common parts, in no name": search("Nothing matches", q="anderson maria"),
        "search: nothing": search("Nothing matches", q="qzxvw"),
        "search: the busiest person": search(q=BUSIEST),
        "search: the busiest person, a week back": search(q=BUSIEST, before=deep),
        "search: the busiest person, failed": search(ANY_ANSWER, q=BUSIEST, status="failed"),
        "search: the busiest person, rare template": search(ANY_ANSWER, q=BUSIEST, template=RARE.key),
        "a delivery": detail("history_delivery_change", email.pk, "Timeline"),
        "a notification": detail("history_delivery_notification", email.notification_id, "Timeline"),
        "a person": detail("recipients_recipient_change", person.pk, FOUND),
        "the busiest person": detail("recipients_recipient_change", BUSIEST, FOUND),
        "recipients": listed("recipient"),
        "recipients, further on": listed("recipient", after=f"{filling.PREFIX}0000100"),
        "recipients: email": listed("recipient", q=person.email),
        "recipients: part of many names": listed("recipient", q="son"),
        "replies": listed("reply"),
        "replies: phone": listed("reply", ANY_ANSWER, q=person.phone),
    }

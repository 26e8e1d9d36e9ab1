from collections import Counter
from random import Random

from django.db.models import Q

from apps.history import status, tallies, writing
from apps.history.ids import new_ids
from apps.history.models import Delivery, TallyChange

STATES = [status.QUEUED, status.queued("retrying"), status.failed("rejected"), status.SENT, status.DELIVERED]


def test_tallies_match_the_deliveries_after_any_changes_and_folds(db):
    dice = Random(1)
    for _ in range(40):
        new = [
            writing.NewDelivery(
                id_, "u", 1, dice.choice(["sms", "push"]), "low", "a", None, "", "", "{}", *STATES[0], ""
            )
            for id_ in new_ids(dice.randrange(4))
        ]
        writing.insert(new)
        some = [str(id_) for id_ in Delivery.objects.values_list("pk", flat=True) if dice.random() < 0.3]
        writing.update([writing.Progress(id_, *dice.choice(STATES), opened_at=dice.choice([None, 1])) for id_ in some])
        writing.reopen(some[:1], "")
        Delivery.objects.filter(pk__in=some[1:2], status="queued", opened_at=None).delete()
        if dice.random() < 0.3:
            tallies.fold()
            assert not TallyChange.objects.exists()
        counted = tallies.count(Q(), "channel", "status", "reason")
        rows = Delivery.objects.values_list("channel", "status", "reason")
        assert {key: counts.deliveries for key, counts in counted.items()} == Counter(rows)
        assert +Counter({key: counts.opened for key, counts in counted.items()}) == Counter(
            rows.exclude(opened_at=None)
        )
    hours = {delivery.created_at.replace(minute=0, second=0, microsecond=0) for delivery in Delivery.objects.all()}
    assert {hour for (hour,) in tallies.count(Q(), "hour")} == hours

from uuid import uuid4

from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.campaigns import results
from apps.campaigns.models import Campaign
from tests.campaigns.crowds import started


def test_summing_up_a_repeating_campaign_does_not_list_its_runs(pipeline):
    series = started(repeat={"cron": "0 9 * * *", "timezone": "UTC"})
    run = Campaign.objects.create(id=uuid4(), series=series, version_ids=series.version_ids, seed=series.seed)
    started(name="Another")
    assert set(results.run_ids(series)) == {series.pk, run.pk}
    with CaptureQueriesContext(connection) as queries:
        results.results(series)
    assert any(series.pk.hex in query["sql"] for query in queries)
    assert not any(run.pk.hex in query["sql"] for query in queries)

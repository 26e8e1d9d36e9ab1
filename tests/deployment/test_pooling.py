"""What NOTIFIER_TRANSACTION_POOLING promises a pooler: that nothing is left in a session."""

import sys

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command

from tests.deployment.running import output_of

SCRIPT = """
from notifier import notify
for number in range(8):
    notify("offer", "u1")
from apps.history.models import Notification
from notifier import sql
next(rows := Notification.objects.iterator(chunk_size=1))
print(sql.run("SELECT EXISTS (SELECT FROM pg_prepared_statements), EXISTS (SELECT FROM pg_cursors WHERE name <> '')"))
"""


@pytest.mark.parametrize("pooling", [False, True])
def test_it_turns_off_prepared_statements_and_held_cursors(transactional_db, catalog, configure, pooling):
    configure(transaction_pooling=pooling)
    assert output_of(sys.executable, "-c", SCRIPT).strip() == str([(not pooling, not pooling)])


def test_the_scheduler_refuses_it(configure):
    configure(transaction_pooling="true", broker_url="memory://")
    with pytest.raises(ImproperlyConfigured, match="direct connection"):
        call_command("scheduler")

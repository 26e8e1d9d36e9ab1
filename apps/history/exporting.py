"""History as JSON Lines, for a warehouse: a line for each delivery, with no address, param or body."""

from collections.abc import Iterator
from datetime import datetime

from apps.history.ids import first_id_at
from notifier import sql

PAGE = 5000

_PAGE = """
    SELECT d.id, json_build_object(
        'delivery_id', d.id, 'notification_id', d.notification_id, 'event_id', n.event_id, 'user_id', d.user_id,
        'campaign_id', d.campaign_id, 'template_id', v.key, 'version', v.number, 'channel', d.channel,
        'platform', d.platform, 'priority', d.priority, 'locale', nullif(d.locale, ''), 'status', d.status,
        'reason', nullif(d.reason, ''), 'provider', d.provider, 'provider_id', d.provider_id,
        'planned_at', to_timestamp(('x' || encode(substr(uuid_send(d.id), 1, 6), 'hex'))::bit(48)::bigint / 1000.0),
        'sent_at', d.sent_at, 'delivered_at', d.delivered_at, 'opened_at', d.opened_at, 'clicked_at', d.clicked_at
    )::text
    FROM (SELECT * FROM notifier_history_delivery WHERE id > %(after)s AND id < %(until)s ORDER BY id LIMIT %(most)s) d
    LEFT JOIN LATERAL (
        SELECT event_id FROM notifier_history_notification WHERE id = d.notification_id OFFSET 0
    ) n ON true
    LEFT JOIN (
        SELECT v.id, v.number, t.key
        FROM notifier_catalog_version v JOIN notifier_catalog_template t ON t.id = v.template_id
    ) v ON v.id = d.version_id
    ORDER BY d.id
"""


def pages(since: datetime, until: datetime) -> Iterator[str]:
    """Of the deliveries planned in that span. Each page is a statement of its own, so no snapshot is held."""
    span = {"after": first_id_at(since), "until": first_id_at(until), "most": PAGE}
    while rows := sql.run(_PAGE, span):
        yield "".join(f"{line}\n" for _, line in rows)
        span["after"] = rows[-1][0]

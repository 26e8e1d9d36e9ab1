"""When a repeating campaign runs, and when a local time comes in each zone."""

from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

from apps.recipients import quiet
from apps.recipients.addresses import zones


def checked_cron(expression: str) -> str:
    if len(expression.split()) != 5:
        raise ValueError("Needs five fields: minute, hour, day, month and weekday, as in 0 9 * * MON.")
    try:
        next(CronSim(expression, datetime.now(UTC)))
    except CronSimError as error:
        raise ValueError(f"{error}.") from None
    except StopIteration:
        raise ValueError("No date ever matches it.") from None
    return expression


def next_run(cron: str, zone: str | None, after: datetime) -> datetime | None:
    """A clock time that is skipped runs when the gap ends; one that occurs twice runs the first time."""
    runs = (run.astimezone(UTC) for run in CronSim(cron, after.astimezone(quiet.zone(zone or ""))))
    return next((run for run in runs if run > after), None)


def moments_of(local_time: datetime) -> dict[str, datetime]:
    """By the zone that a recipient has stored, which is empty for the default."""
    return {name: local_time.replace(tzinfo=quiet.zone(name)).astimezone(UTC) for name in ("", *zones().values())}

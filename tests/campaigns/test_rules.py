from datetime import datetime, timedelta
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.campaigns import feeding, timing, variants

NEW_YORK = "America/New_York"


@pytest.mark.parametrize(
    ("cron", "after", "runs"),
    [
        ("0 9 * * *", "2027-03-13T00:00Z", ["2027-03-13T14:00Z", "2027-03-14T13:00Z"]),
        ("30 2 * * *", "2027-03-14T00:00Z", ["2027-03-14T07:00Z", "2027-03-15T06:30Z"]),
        ("30 1 * * *", "2027-11-07T00:00Z", ["2027-11-07T05:30Z", "2027-11-08T06:30Z"]),
        ("30 1 * * *", "2027-11-07T06:10Z", ["2027-11-08T06:30Z"]),
    ],
)
def test_a_daily_run_comes_once_when_the_clocks_change(cron, after, runs):
    moment = datetime.fromisoformat(after)
    for run in runs:
        moment = timing.next_run(cron, NEW_YORK, moment)
        assert moment == datetime.fromisoformat(run)


@given(st.integers(0, 364), st.integers(0, 23), st.sampled_from([NEW_YORK, "Australia/Lord_Howe", "Africa/Cairo"]))
def test_a_daily_run_falls_once_on_each_local_day(day, hour, zone):
    start = datetime.fromisoformat("2027-01-01T00:00Z") + timedelta(day)
    first = timing.next_run(f"15 {hour} * * *", zone, start)
    second = timing.next_run(f"15 {hour} * * *", zone, first)
    assert second.astimezone(ZoneInfo(zone)).date() - first.astimezone(ZoneInfo(zone)).date() == timedelta(1)


@given(st.lists(st.text(), unique=True), st.lists(st.integers(1, 100), min_size=1, max_size=5), st.uuids())
def test_a_persons_variant_does_not_depend_on_who_else_is_there(people, weights, seed):
    groups = variants.split(people, weights, seed)
    assert sorted(id_ for group in groups for id_ in group) == sorted(people)
    for index, group in enumerate(groups):
        assert all(variants.split([id_], weights, seed)[index] == [id_] for id_ in group)


def test_variants_get_their_weights():
    groups = variants.split(map(str, range(20_000)), [70, 20, 10], UUID(int=1))
    assert [len(group) / 200 for group in groups] == pytest.approx([70, 20, 10], abs=1)


@given(st.integers(feeding.SMALLEST_WINDOW, feeding.LARGEST_WINDOW), st.floats(0, 100), st.floats(0, 100))
def test_a_longer_queue_never_widens_the_window_more(window, queue, more):
    short, long = feeding.next_window(window, queue), feeding.next_window(window, queue + more)
    assert feeding.SMALLEST_WINDOW <= long <= short <= feeding.LARGEST_WINDOW

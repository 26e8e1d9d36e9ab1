from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.delivery import rules
from apps.delivery.attempts import Attempt
from apps.delivery.backoff import allowed_attempts, wait_after
from apps.delivery.jobs import Job
from apps.delivery.scrubbing import scrub
from apps.delivery.waiting import Claim
from apps.providers.base import Outcome, Result
from notifier import crypto
from notifier.vocabulary import CHANNELS, KINDS, PRIORITIES


def job(channel="sms", priority="normal", kind="transactional", secrets=None):
    claim = Claim("id", 0, None, None, 0, 0, 0, secrets)
    template = SimpleNamespace(kind=kind)
    return Job(claim, template, "n", "u", channel, priority, "a", "", "UTC", "{}", "{}", False, None, 1e9, True, None)


def play(job, results):
    """The steps that follow from these results, until one ends the work."""
    steps = []
    for result in results:
        step = rules.follow(Attempt(job, "p", 1, outcome=Outcome(result)))
        steps.append((result, step))
        if step.move is None or step.move.wait is None:
            break
        job.claim = replace(job.claim, tries=step.move.tries, attempts=step.move.attempts, doubts=step.move.doubts)
    return steps


jobs = st.builds(job, st.sampled_from(CHANNELS), st.sampled_from(PRIORITIES), st.sampled_from(KINDS))
setbacks = st.lists(
    st.sampled_from([Result.RETRY, Result.THROTTLED, Result.BAD_CREDENTIALS, Result.UNKNOWN]), max_size=40
)


@given(jobs, st.lists(st.sampled_from(Result), max_size=40))
def test_work_ends_exactly_when_its_status_is_final_and_always_with_a_reason(job, results):
    for _, step in play(job, results):
        ended = step.move is None or step.move.wait is None
        assert ended == (step.change.status != "queued")
        assert step.change.status == "sent" or (
            step.change.reason and all(line.detail for line in step.lines) and step.lines
        )


@given(jobs, setbacks)
def test_only_failures_spend_attempts_and_they_run_out(job, results):
    steps = play(job, results)
    spent = sum(result in (Result.RETRY, Result.UNKNOWN) for result, _ in steps)
    assert spent <= allowed_attempts(job.priority)
    if steps and steps[-1][1].change.reason == "attempts_exhausted":
        assert spent == allowed_attempts(job.priority)
        assert steps[-1][1].dead_letter


@given(jobs, setbacks)
def test_an_email_or_text_in_doubt_is_sent_again_once_at_most(job, results):
    resent = sum(result is Result.UNKNOWN and step.move.wait is not None for result, step in play(job, results))
    may_repeat = job.priority == "critical" or job.template.kind == "transactional"
    assert job.channel == "push" or resent <= may_repeat


@pytest.mark.parametrize(
    ("priority", "setbacks", "ceiling"),
    [("low", 1, 10), ("low", 3, 60), ("low", 5, 900), ("low", 50, 900), ("critical", 1, 1), ("critical", 4, 8)],
)
def test_waits_are_spread_over_all_the_time_up_to_their_ceiling(priority, setbacks, ceiling):
    waits = [wait_after(setbacks, priority) for _ in range(400)]
    assert 0 <= min(waits) < ceiling * 0.1
    assert ceiling * 0.9 < max(waits) <= ceiling


def test_a_providers_words_are_kept_without_secrets_or_what_postgres_refuses():
    quoted = Outcome(Result.BAD_MESSAGE, "Refused 482913\x00\ud800.", reply="Body=code%3A482913")
    kept = scrub(quoted, job(secrets=crypto.seal(b'{"code": 482913}')))
    assert (kept.detail, kept.reply) == ("Refused ••••••\ufffd\ufffd.", "")
    assert scrub(quoted, job()).reply == quoted.reply

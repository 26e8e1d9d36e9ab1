import os

import pytest
from hypothesis import settings as hypothesis_settings

pytest_plugins = ["tests.servers", "tests.browser", "tests.sandbox.fixtures", "tests.pipeline", "tests.respect"]

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.fixture
def staff(db):
    """Makes a client that is signed in as a member of these groups. Its `user` is that person."""
    from django.contrib.auth.models import Group, User
    from django.test import Client

    def sign_in(*groups):
        client = Client()
        client.user = User.objects.create(username=f"staff{User.objects.count()}", is_staff=True)
        client.user.groups.set([Group.objects.get(name=name) for name in groups])
        client.force_login(client.user)
        return client

    return sign_in


@pytest.fixture(autouse=True)
def _keys_are_looked_up_each_time(monkeypatch):
    """Otherwise how many statements a request makes would depend on the clock."""
    monkeypatch.setattr("apps.intake.keys.FRESH_FOR", 1e-9)


def _fail_a_skip_in_ci(report):
    """Only the vendors' specifications, which are not in the repository, may be missing there."""
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if "specifications" not in reason:
            report.outcome = "failed"
            report.longrepr = f"No test may skip in CI. {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_a_skip_in_ci((yield))

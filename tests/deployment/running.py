"""Runs programs as a deployment would: with none of the test process's settings."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import requests

from notifier.local.process import Process

CHECKOUT = Path(__file__).parents[2]


def bare_environment(**variables):
    ours = ("NOTIFIER_", "DJANGO_", "PYTHONPATH")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return inherited | {"no_proxy": "*"} | {name: str(value) for name, value in variables.items()}


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextmanager
def in_background(command, log, **options):
    process = Process(log.stem, command, log=log, **options)
    process.launch()
    try:
        yield process
    finally:
        process.kill()
        print(log.read_text())


def web_session(**headers):
    session = requests.Session()
    session.trust_env = False
    session.headers.update(headers)
    return session


def log_in(session, url, username, password):
    """Follows `url` to a login form, and returns the page that filling it in leads to."""
    form = session.get(url)
    token = next(cookie.value for cookie in session.cookies if "csrf" in cookie.name)
    return session.post(form.url, {"username": username, "password": password, "csrfmiddlewaretoken": token})

"""`notifier up`: everything on one machine, in the foreground."""

import argparse
import fcntl
import json
import os
import secrets
import signal
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from notifier import conf
from notifier.local import CannotStart, roles
from notifier.local.env_file import EnvFile
from notifier.local.leftovers import Ledger
from notifier.local.ports import LOOPBACK, check_free
from notifier.local.process import Process
from notifier.local.servers import Postgres, RabbitMQ, Redis, Server
from notifier.local.supervisor import Stage, Supervisor
from notifier.local.terminal import say, welcome

SERVERS: dict[str, type[Server]] = {  # The slowest to start comes first.
    "NOTIFIER_BROKER_URL": RabbitMQ,
    "NOTIFIER_DATABASE_URL": Postgres,
    "NOTIFIER_REDIS_URL": Redis,
}
SECRETS: dict[str, Callable[[], str]] = {
    "NOTIFIER_SECRET_KEY": lambda: secrets.token_urlsafe(48),
    "NOTIFIER_ADMIN_PASSWORD": lambda: secrets.token_hex(10),
    "NOTIFIER_API_KEY": lambda: "ntf_" + secrets.token_urlsafe(32),
}


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("notifier up", description="Run everything on this machine, in the foreground.")
    parser.add_argument("--demo", action="store_true", help="add a starter catalog, sample people and some traffic")
    parser.add_argument("--port", type=int, default=8000, help="of the API and the admin (default: 8000)")
    options = parser.parse_args(arguments)
    try:
        up(conf.home(), options.port, demo=options.demo)
    except OSError as error:
        raise CannotStart(f"Could not start: {error}.") from None


def up(home: Path, port: int, *, demo: bool) -> None:
    conf.conf()  # Refuses a bad setting before anything is started.
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _only_copy(home):
        env_file = EnvFile(home)
        if demo and "NOTIFIER_PROVIDERS" in env_file.chosen:
            raise CannotStart("--demo sends only to the sandbox; unset NOTIFIER_PROVIDERS or leave out --demo.")
        ledger = Ledger(home / "processes.json")
        ledger.end_leftovers()
        check_free(port)
        supervisor = Supervisor(ledger)
        with _until_signalled(supervisor):
            say(_start(supervisor, home, env_file, port, demo=demo))
            supervisor.watch()


def _start(supervisor: Supervisor, home: Path, env_file: EnvFile, port: int, *, demo: bool) -> str:
    address = f"http://{LOOPBACK}:{port}"
    servers = {
        name: kind(home / kind.__name__.lower()) for name, kind in SERVERS.items() if name not in env_file.chosen
    }
    generated = {name: server.url for name, server in servers.items()}
    generated |= {name: env_file.lasting(name, generate) for name, generate in SECRETS.items()}
    generated["NOTIFIER_PUBLIC_URL"] = address
    environment = _inherited_environment(home)
    sandbox = None if "NOTIFIER_PROVIDERS" in env_file.chosen else roles.Sandbox(environment, home / "sandbox", address)
    if sandbox:
        generated |= {"NOTIFIER_PROVIDERS": str(sandbox.providers), "NOTIFIER_SANDBOX_URL": sandbox.url}
        say("NOTIFIER_PROVIDERS is not set, so messages go to the sandbox and nothing leaves this machine.")
    settings = env_file.write(generated)
    environment |= {"NOTIFIER_LOG_FORMAT": "text", **settings}

    say("Starting...")
    for server in servers.values():
        supervisor.launch(Stage.BENEATH_SERVERS, *server.processes[:-1])
        supervisor.launch(Stage.SERVERS, server)
    if sandbox:
        supervisor.launch(Stage.SERVERS, sandbox)
    supervisor.wait_ready()
    prepared = _prepare(supervisor, environment, demo=demo)
    web = roles.Web(environment, port)
    supervisor.launch(Stage.NOTIFIER, web, *roles.workers(environment), roles.scheduler(environment))
    supervisor.wait_ready()
    return welcome(address, home, settings, prepared)


def _inherited_environment(home: Path) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(conf.PREFIX)}
    checkout = Path(__file__).parents[2]
    if (checkout / "manage.py").exists():  # It may be running without having been installed.
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(checkout), os.environ.get("PYTHONPATH")]))
    return environment | {"NOTIFIER_HOME": str(home)}


def _prepare(supervisor: Supervisor, environment: Mapping[str, str], *, demo: bool) -> Any:
    command = [*roles.NOTIFIER, "prepare", *(["--demo"] if demo else [])]
    with tempfile.TemporaryFile() as output:
        if not supervisor.run_once(Process("notifier prepare", command, env=environment, stdout=output)):
            raise CannotStart("Notifier did not start, for the reason above.")
        output.seek(0)
        return json.load(output)


@contextmanager
def _only_copy(home: Path) -> Iterator[None]:
    with (home / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CannotStart(
                f"Notifier is already running from {home}; stop it, or give this copy another NOTIFIER_HOME and --port."
            ) from None
        yield


@contextmanager
def _until_signalled(supervisor: Supervisor) -> Iterator[None]:
    """Leave the block on the first signal. However it is left, stop everything, undisturbed by more signals."""
    stopping_since: float | None = None

    def handle(number: int, _frame: object) -> None:
        nonlocal stopping_since
        if stopping_since is None:
            stopping_since = time.monotonic()
            raise KeyboardInterrupt
        # A wrapper script may pass on the very Ctrl-C that we already have.
        if number == signal.SIGINT and time.monotonic() > stopping_since + 1:
            supervisor.hurry()

    signal.signal(signal.SIGINT, handle)
    signal.signal(signal.SIGTERM, handle)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # As under nohup.
        signal.signal(signal.SIGHUP, handle)
    try:
        yield
    except KeyboardInterrupt:
        say("\nStopping once the messages under way have left. Press Ctrl-C again not to wait for them.")
    finally:
        stopping_since = time.monotonic()
        supervisor.stop()

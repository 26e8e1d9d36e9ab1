import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks.bench import Bench
from benchmarks.errors import BenchmarkFailed
from benchmarks.registry import Result, scenario
from benchmarks.usage import cpu_seconds, family
from notifier.conf import PREFIX
from notifier.local.ports import free_port
from notifier.local.roles import NOTIFIER

SETTLE_SECONDS, IDLE_SECONDS = 20, 20


@scenario("Notifier: a warm `notifier up --demo`, and what all its processes and servers use while idle")
def measure(bench: Bench) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        with _up(Path(folder) / "home"):
            pass
        began = time.monotonic()
        with _up(Path(folder) / "home") as launcher:
            ready = time.monotonic() - began
            time.sleep(SETTLE_SECONDS)
            before = cpu_seconds([launcher])
            time.sleep(IDLE_SECONDS)
            idle = (cpu_seconds([launcher]) - before) / IDLE_SECONDS
            memory = sum(process.memory_full_info().pss for process in family([launcher]))
    figure = f"ready in {ready:.1f} s; idle, {memory / 1e6:,.0f} MB and {idle:.1%} of a core"
    return Result(figure, ["memory that processes share is counted once"])


@contextmanager
def _up(home: Path) -> Iterator[psutil.Process]:
    kept = ("NOTIFIER_CACHE", "NOTIFIER_CONDA_CHANNEL")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX) or name in kept}
    command = [*NOTIFIER, "up", "--demo", "--port", str(free_port())]
    with subprocess.Popen(
        command,
        env=variables | {"NOTIFIER_HOME": str(home)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as launcher:
        try:
            if not any("Press Ctrl-C to stop" in line for line in launcher.stdout or ()):
                raise BenchmarkFailed("`notifier up` did not start.")
            yield psutil.Process(launcher.pid)
        finally:
            launcher.send_signal(signal.SIGINT)
            launcher.communicate()

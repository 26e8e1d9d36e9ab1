import csv
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from apps.recipients.models import Subscriber
from benchmarks.bench import Bench
from benchmarks.errors import BenchmarkFailed
from benchmarks.registry import Result, scenario
from notifier.local.roles import PYTHON


@scenario("Notifier: `notifier recipients import` of a CSV file with eight columns, into a topic")
def measure(bench: Bench) -> Result:
    counts = {"small": bench.scaled(100_000), "large": bench.scaled(1_000_000)}
    runs = {topic: _import(bench, topic, count) for topic, count in counts.items()}
    notes = [
        f"{counts[topic]:,} rows in {seconds:.1f} s, {peak / 1e6:.0f} MB at its peak"
        for topic, (seconds, peak) in runs.items()
    ]
    return Result(f"ten times the rows take {runs['large'][0] / runs['small'][0]:.1f} times as long", notes)


def _import(bench: Bench, topic: str, count: int) -> tuple[float, int]:
    """Seconds, start-up included, and bytes of memory."""
    file = bench.folder / f"{topic}.csv"
    _write(file, topic, count)
    started, peak = time.monotonic(), 0
    command = [*PYTHON, "-m", "notifier", "recipients", "import", str(file), "--topic", topic]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, psutil.Process(child.pid).memory_info().rss)
            time.sleep(0.02)
    seconds = time.monotonic() - started
    if (stored := Subscriber.objects.filter(topic=topic, recipient__locale="pt-BR").count()) != count:
        raise BenchmarkFailed(f"The import ended with status {child.returncode} and {stored:,} of {count:,} people.")
    return seconds, peak


def _write(file: Path, prefix: str, count: int) -> None:
    with file.open("w", newline="") as output:
        rows = csv.writer(output)
        rows.writerow(["user_id", "name", "email", "phone", "locale", "timezone", "plan", "orders"])
        for n in range(count):
            user_id = f"{prefix}-{n * 2654435761 % 2**32:08x}"  # Distinct, and in no order.
            addresses = f"{user_id}@shop{n % 5000}.example.com", f"+1303{2_000_000 + n}"
            rows.writerow([user_id, f"Name {n}", *addresses, "pt-BR", "America/Sao_Paulo", "pro", n % 50])

"""What `notifier up` tells the person who ran it."""

import json
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any


def say(text: str) -> None:
    with suppress(OSError):  # The terminal may have closed, and there is still stopping to do.
        print(text, flush=True)


def curl_line(address: str, key: str, body: Mapping[str, Any]) -> str:
    headers = ["-H", f"Authorization: Bearer {key}", "-H", "Content-Type: application/json"]
    url = f"{address}/api/v1/notifications"
    return shlex.join(["curl", "-X", "POST", url, *headers, "-d", json.dumps(body)])


def welcome(address: str, home: Path, settings: Mapping[str, str], prepared: Mapping[str, Any]) -> str:
    """`prepared` is what `notifier prepare` printed."""
    key, password = settings["NOTIFIER_API_KEY"], settings["NOTIFIER_ADMIN_PASSWORD"]
    rows = {"Admin": f"{address}/admin/"}
    if "NOTIFIER_SANDBOX_URL" in settings:
        rows["Sandbox"] = f"{address}/admin/sandbox/"
        if prepared["example"]:
            rows["Inbox demo"] = f"{address}/admin/sandbox/inbox"
    rows["Login"] = f"{prepared['admin']} / {password if prepared['password_works'] else '(changed since it was made)'}"
    rows["API key"] = key if prepared["key_works"] else "(revoked; make another with `notifier apikey create NAME`)"
    rows["NOTIFIER_HOME"] = str(home)
    lines = ["", f"Notifier is ready at {address}", "", *(f"  {name:<15}{value}" for name, value in rows.items()), ""]
    if example := prepared["example"]:
        lines += ["Send a notification:", "", curl_line(address, key if prepared["key_works"] else "KEY", example), ""]
    else:
        lines += ["Add a template in the admin or with `notifier catalog import FILE`, then send it.", ""]
    return "\n".join([*lines, "Press Ctrl-C to stop."])

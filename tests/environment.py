"""Sets the environment before Django reads it. Loaded as a pytest plugin."""

import atexit
import json
import os
import secrets
import shutil
import tempfile

DOWNLOAD_SETTINGS = {"NOTIFIER_CACHE", "NOTIFIER_CONDA_CHANNEL"}

# Whoever runs the tests may have a Notifier of their own. Only tests/servers.py looks at these, for servers' URLs.
INHERITED = {
    name: os.environ.pop(name)
    for name in list(os.environ)
    if name.startswith("NOTIFIER_") and name not in DOWNLOAD_SETTINGS
}
# Parallel workers start with the environment that is set below, so they are handed the original.
INHERITED = json.loads(os.environ.setdefault("TESTS_INHERITED", json.dumps(INHERITED)))

_home = tempfile.mkdtemp(prefix="notifier-test-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)

os.environ.update(
    DJANGO_SETTINGS_MODULE="notifier.settings",
    NOTIFIER_HOME=_home,
    NOTIFIER_REDIS_PREFIX=f"notifier-test-{secrets.token_hex(6)}",
    NOTIFIER_SECRET_KEY="only-for-tests-" * 4,
    NOTIFIER_PUBLIC_URL="http://127.0.0.1:8000",
    # Leads nowhere, but gives Django its usual connection options. The `postgres_url` fixture replaces it.
    NOTIFIER_DATABASE_URL="postgres://%2Fnonexistent/ask_for_the_postgres_url_fixture",
)

"""One request to an endpoint."""

from contextlib import suppress
from functools import lru_cache

from pyqwest import Proxy, SyncClient, SyncHTTPTransport

from apps.operations.webhooks import addresses

TIMEOUT = 10.0
MAX_REPLY = 64 * 1024
IDLE_SECONDS = 4
"""Less than the five after which many servers drop a connection."""


def client_for(url: str, *, allow_private: bool) -> SyncClient:
    """A client that can connect only to the address that was checked, whatever the name leads to by then."""
    return _client(url, None if allow_private else addresses.public_address(addresses.host_of(url)))


@lru_cache(maxsize=128)
def _client(url: str, address: str | None) -> SyncClient:
    host = addresses.host_of(url)
    transport = SyncHTTPTransport(
        dns_overrides={host: [address]} if address and address != host else None,
        use_system_dns=True,
        # A proxy would look the name up for itself. Naming one that applies to nothing turns off the environment's.
        proxy=Proxy(url, no_proxy=host),
        follow_redirects=False,
        tls_include_system_certs=url.startswith("https:"),
        pool_idle_timeout=IDLE_SECONDS,
        pool_max_idle_per_host=64,
        enable_gzip=False,
        enable_brotli=False,
        enable_zstd=False,
        enable_otel=False,
    )
    return SyncClient(transport)


def post(client: SyncClient, url: str, headers: dict[str, str], body: bytes) -> str | None:
    """None if the endpoint took it, and otherwise a sentence. Nothing of a reply but its status is kept."""
    headers = {"content-type": "application/json", "user-agent": "Notifier", **headers}
    try:
        with client.stream("POST", url, headers, body, timeout=TIMEOUT) as response:
            status, read = response.status, 0
            # Read only so that the connection can be used again.
            with suppress(Exception):
                for chunk in response.content:
                    if (read := read + len(chunk)) > MAX_REPLY:
                        break
    except ConnectionError:
        return "No connection could be made. Check its host, its port and its certificate."
    except TimeoutError:
        return f"It did not answer within {TIMEOUT:g} s."
    except Exception:
        return "The connection broke before it answered."
    if 300 <= status < 400:
        return f"It answered HTTP {status}. Redirects are not followed."
    return None if 200 <= status < 300 else f"It answered HTTP {status}."

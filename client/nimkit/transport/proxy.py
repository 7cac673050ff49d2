"""The proxy that the environment names for a server. Its address may hold a password, so it is never shown."""

from __future__ import annotations

from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from nimkit.errors import UsageError


def proxy_for(url: str) -> str | None:
    server = urlsplit(url)
    proxies = getproxies()
    name = server.scheme if server.scheme in proxies else "all"
    if name not in proxies:
        return None
    if proxy_bypass(server.netloc) or _in_ranges(server.hostname or "", proxies.get("no", "")):
        return None
    proxy = proxies[name]
    if "://" not in proxy:
        proxy = f"http://{proxy}"
    with suppress(ValueError):
        parts = urlsplit(proxy)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.fragment:
            return proxy
    raise UsageError(
        f"{name.upper()}_PROXY must be an http:// or https:// address, with any password percent-encoded. "
        "Mend it, list the server in NO_PROXY, or pass your own http_client."
    )


def _in_ranges(host: str, no_proxy: str) -> bool:
    """Clusters list ranges such as 10.0.0.0/8, which urllib does not read."""
    for entry in no_proxy.split(","):
        with suppress(ValueError):
            if ip_address(host) in ip_network(entry.strip(), strict=False):
                return True
    return False

"""Which hosts are GitHub, which of them may be sent a token, and where their APIs are."""

import ipaddress
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from ciwatch.model.errors import UsageError
from ciwatch.model.subject import DEFAULT_HOST
from ciwatch.target.gh_config import logged_in_hosts


def normalise_host(host: str) -> str:
    """Return the host in lower case, without a scheme, the default port or a subdomain like "api"."""
    host = re.sub(r"^\w+://", "", host.strip().lower()).rstrip("/.").removesuffix(":443")
    if host.endswith("." + DEFAULT_HOST):
        return DEFAULT_HOST
    if host.endswith(".ghe.com"):
        return ".".join(host.split(".")[-3:])
    return host


def is_cloud(host: str) -> bool:
    """Return whether GitHub runs the host, as opposed to an Enterprise Server."""
    return host == DEFAULT_HOST or host.endswith(".ghe.com")


def configured_hosts(env: Mapping[str, str]) -> list[str]:
    return [normalise_host(host) for host in logged_in_hosts(env)]


def default_host(env: Mapping[str, str]) -> str:
    """Return GH_HOST, or else the only host that gh is logged in to, or else github.com."""
    if env.get("GH_HOST", "").strip():
        return normalise_host(env["GH_HOST"])
    hosts = configured_hosts(env)
    return hosts[0] if len(hosts) == 1 else DEFAULT_HOST


def is_known(host: str, env: Mapping[str, str]) -> bool:
    """Return whether the host is GitHub's, or one that the user has set up as a GitHub."""
    return is_cloud(host) or host == default_host(env) or host in configured_hosts(env)


def api_url(host: str, env: Mapping[str, str]) -> str:
    """Return the base URL of the host's REST API."""
    # A runner sets both variables for its own host, whose API must not get another host's token.
    overridden_host = normalise_host(env.get("GITHUB_SERVER_URL", "")) or DEFAULT_HOST
    override = env.get("GITHUB_API_URL", "").strip().rstrip("/") if host == overridden_host else ""
    if override and not _is_safe_for_a_token(override):
        raise UsageError(
            "GITHUB_API_URL must be an https URL (plain http only for loopback); correct it or unset it."
        )
    return override or (f"https://api.{host}" if is_cloud(host) else f"https://{host}/api/v3")


def _is_safe_for_a_token(url: str) -> bool:
    try:
        parts = urlsplit(url)
        if not parts.hostname or parts.username or parts.port == 0:
            return False
        if parts.scheme == "http":
            return parts.hostname == "localhost" or ipaddress.ip_address(parts.hostname).is_loopback
    except ValueError:
        return False
    return parts.scheme == "https"

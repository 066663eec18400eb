"""Builds the HTTP client, and puts its failures into words."""

import logging
import ssl
import sys
from collections.abc import Mapping
from pathlib import Path
from urllib.request import getproxies

import httpx

from ciwatch import __version__
from ciwatch.model.errors import TransientError, UsageError

Transport = httpx.AsyncBaseTransport
# Enough for the first job lists of a large pull request to go out together. GitHub allows 100.
MAX_IN_FLIGHT = 16
_A_WHOLE_STORE = 50


def _address(url: str) -> httpx.URL:
    """httpx takes any host and port, and what is wrong with them would surface deep in a connection."""
    address = httpx.URL(url)
    if not address.host or not address.raw_host.decode().encode("idna") or (address.port or 0) >= 2**16:
        raise ValueError("not an address")
    return address


def api_address(url: str) -> httpx.URL:
    try:
        return _address(url)
    except (ValueError, httpx.InvalidURL):
        raise UsageError("The host's name or port is not valid; check the URL, -R and GH_HOST.") from None


def open_connection(env: Mapping[str, str], transport: Transport | None) -> httpx.AsyncClient:
    """A client that holds no token, so none can follow a redirect."""
    # httpx logs whole URLs, and a download link is a credential.
    for library in ("httpx", "httpcore"):
        logging.getLogger(library).setLevel(logging.WARNING)
    try:
        for scheme, proxy in ({} if transport else getproxies()).items():
            if scheme in ("http", "https", "all"):
                _address(proxy if "://" in proxy else f"http://{proxy}")
        return httpx.AsyncClient(
            headers={"User-Agent": f"ciwatch/{__version__}"},
            transport=transport,
            verify=True if transport else _trust(env),
            # GitHub gives up on a request after 10 s; connections must outlive the pause between polls.
            timeout=httpx.Timeout(15, connect=8),
            limits=httpx.Limits(max_keepalive_connections=MAX_IN_FLIGHT, keepalive_expiry=55),
        )
    except (ValueError, ImportError, httpx.InvalidURL):
        names = sorted(name for name in env if name.lower().endswith("_proxy") and env[name])
        raise UsageError(
            f"The proxy settings in {', '.join(names) or 'this system'} cannot be used; "
            "give an http:// proxy and plain host names, or unset them."
        ) from None


def _trust(env: Mapping[str, str]) -> ssl.SSLContext:
    file, folder = env.get("SSL_CERT_FILE") or None, env.get("SSL_CERT_DIR") or None
    system = ssl.get_default_verify_paths()
    # A folder of hashed names is read as certificates are needed, where the bundle takes 40 ms at once.
    is_hashed = system.capath and len(list(Path(system.capath).glob("*.0"))) > _A_WHOLE_STORE
    if sys.platform == "linux" and is_hashed and not (file or folder):
        folder = system.capath
    # On Linux OpenSSL's defaults are the system store, and truststore would reread it for each connection.
    if file or folder or (sys.platform == "linux" and system.cafile):
        try:
            return ssl.create_default_context(cafile=file, capath=folder)
        except OSError:
            raise UsageError(
                "SSL_CERT_FILE does not name a readable file of PEM certificates; correct it or unset it."
            ) from None
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def network_failure(error: Exception, host: str) -> TransientError:
    """Our own words, since the library's may quote a URL or a header."""
    if "CERTIFICATE_VERIFY_FAILED" in str(error) or "certificate" in str(error).lower():
        return TransientError(
            f"The certificate of {host} is not trusted; "
            "add your company's certificate to the system store or to SSL_CERT_FILE."
        )
    if isinstance(error, httpx.ProxyError):
        return TransientError(f"The proxy refused to connect to {host}; check HTTPS_PROXY.")
    if isinstance(error, httpx.TimeoutException | TimeoutError):
        return TransientError(f"{host} did not answer in time; check the network and try again.")
    if isinstance(error, httpx.ConnectError):
        return TransientError(f"Cannot reach {host}; check the network and any proxy settings.")
    return TransientError(f"The connection to {host} was cut; check the network and try again.")

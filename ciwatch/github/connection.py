"""Builds the HTTP client, and puts its failures into words."""

import logging
import ssl
import sys
from collections.abc import Mapping
from functools import cached_property
from urllib.request import getproxies, proxy_bypass

import httpx

from ciwatch import __version__
from ciwatch.model.errors import TransientError, UsageError

Transport = httpx.AsyncBaseTransport
# GitHub's secondary limits punish bursts.
MAX_IN_FLIGHT = 8
# Connections must outlive the pause between polls.
_LIMITS = httpx.Limits(max_keepalive_connections=MAX_IN_FLIGHT, keepalive_expiry=55)


def _address(url: str) -> httpx.URL:
    """Parse a URL, and raise ValueError for a host or port that httpx would only fail on later."""
    address = httpx.URL(url)
    if not address.host or not address.raw_host.decode().encode("idna") or (address.port or 0) >= 2**16:
        raise ValueError("not an address")
    return address


def api_address(url: str) -> httpx.URL:
    try:
        return _address(url)
    except (ValueError, httpx.InvalidURL):
        raise UsageError("The host's name or port is not valid; check the URL, -R and GH_HOST.") from None


class _Routes(Transport):
    """Sends each request by the proxy for its host.

    httpx's own handling reads every proxy variable at once. It refuses to start over one that is never
    used, over `socks://`, and over an IPv6 range in NO_PROXY.
    """

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._by_origin: dict[tuple[str, bytes], httpx.AsyncHTTPTransport] = {}

    def route_to(self, url: httpx.URL) -> httpx.AsyncHTTPTransport:
        origin = url.scheme, url.netloc
        if origin not in self._by_origin:
            # Loading certificates takes 40 ms, and an empty store trusts nobody.
            trust = self._trust if url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            proxy = _proxy_for(url)
            if proxy and proxy.url.scheme == "https":
                proxy.ssl_context = self._trust
            self._by_origin[origin] = httpx.AsyncHTTPTransport(trust, proxy=proxy, limits=_LIMITS)
        return self._by_origin[origin]

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        try:
            return await self.route_to(request.url).handle_async_request(request)
        except Exception as error:
            # httpx lets the SOCKS library's errors through, and importing that would slow every start.
            if type(error).__module__.startswith("socksio"):
                raise httpx.ProxyError("not a SOCKS proxy") from None
            raise

    async def aclose(self) -> None:
        for transport in self._by_origin.values():
            await transport.aclose()

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        file, folder = self._env.get("SSL_CERT_FILE") or None, self._env.get("SSL_CERT_DIR") or None
        # On Linux OpenSSL's defaults are the system store, which truststore rereads for each connection.
        if file or folder or (sys.platform == "linux" and ssl.get_default_verify_paths().cafile):
            try:
                context = ssl.create_default_context(cafile=file, capath=folder)
            except OSError:
                raise UsageError(
                    "SSL_CERT_FILE does not name a readable file of PEM certificates; correct it or unset it."
                ) from None
            # Python 3.13 turns this on, and then refuses company roots that browsers and gh accept.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            return context
        import truststore

        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _proxy_for(url: httpx.URL) -> httpx.Proxy | None:
    proxies = getproxies()
    scheme = url.scheme if url.scheme in proxies else "all"
    if scheme not in proxies or proxy_bypass(url.host) or proxy_bypass(url.netloc.decode()):
        return None
    address = proxies[scheme] if "://" in proxies[scheme] else f"http://{proxies[scheme]}"
    try:
        # Desktops write plain "socks".
        return httpx.Proxy(_address(address.replace("socks://", "socks5://", 1)))
    except (ValueError, httpx.InvalidURL):
        raise UsageError(
            f"The proxy in {scheme.upper()}_PROXY cannot be used; "
            "give an http://, https:// or socks5:// address, or unset it."
        ) from None


def open_connection(api: httpx.URL, env: Mapping[str, str], transport: Transport | None) -> httpx.AsyncClient:
    """Return an HTTP client. It holds no token, so that none can follow a redirect."""
    # httpx logs whole URLs, and a download link is a credential.
    for library in ("httpx", "httpcore"):
        logging.getLogger(library).setLevel(logging.WARNING)
    if transport is None:
        transport = _Routes(env)
        # A setting that cannot be used is told before the screen opens.
        transport.route_to(api)
    # GitHub gives up on a request after 10 s.
    timeout = httpx.Timeout(15, connect=8)
    return httpx.AsyncClient(
        headers={"User-Agent": f"ciwatch/{__version__}"}, transport=transport, timeout=timeout
    )


def network_failure(error: Exception, host: str) -> TransientError:
    """Return the error in our own words, since the library's may quote a URL or a header."""
    if "CERTIFICATE_VERIFY_FAILED" in str(error) or "certificate" in str(error).lower():
        return TransientError(
            f"The certificate of {host} is not trusted; "
            "add your company's certificate to the system store or to SSL_CERT_FILE."
        )
    if isinstance(error, httpx.ProxyError):
        return TransientError(f"The proxy refused to connect to {host}; check HTTPS_PROXY and ALL_PROXY.")
    if isinstance(error, httpx.TimeoutException | TimeoutError):
        return TransientError(f"{host} did not answer in time; check the network and try again.")
    if isinstance(error, httpx.ConnectError):
        return TransientError(f"Cannot reach {host}; check the network and any proxy settings.")
    return TransientError(f"The connection to {host} was cut; check the network and try again.")

"""Certificates, proxies and broken connections, over real sockets to servers that the tests start."""

import os
import ssl

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from ciwatch.github.api import Api
from ciwatch.github.auth import Credentials
from ciwatch.github.cache import Cache
from ciwatch.github.client import Client
from ciwatch.github.session import Session
from ciwatch.model.clock import Clock
from ciwatch.model.errors import TransientError, UsageError
from ciwatch.simulator.scene import Scene
from tests.support import faults
from tests.support.server import serve
from tests.support.simulator import Simulator


class HastyClock(Clock):
    async def sleep(self, seconds):
        """The pause before a retry is not waited for."""


@pytest.fixture(autouse=True)
def plain_network(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("GH_TOKEN", "demo")


@pytest.fixture
def github():
    scene = Scene()
    scene.pull(1, "Over the wire")
    return Simulator(scene)


@pytest.fixture
def company(tmp_path):
    """A server's TLS context, and the file of the authority that signed its certificate."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "company.pem")
    return context, str(tmp_path / "company.pem")


def client_for(url):
    return Client(
        Session(url, Credentials("github.com", dict(os.environ)), HastyClock(), Cache(None, HastyClock()))
    )


async def title_from(url):
    client = client_for(url)
    try:
        return (await Api(client, "acme/reactor").pull(1)).title
    finally:
        await client.session.close()


async def test_a_company_certificate_is_explained_then_trusted(github, company, monkeypatch):
    with serve(github, tls=company[0]) as server:
        with pytest.raises(TransientError, match=r"not trusted.*SSL_CERT_FILE"):
            await title_from(server.url)
        assert github.requests == []
        monkeypatch.setenv("SSL_CERT_FILE", company[1])
        assert await title_from(server.url) == "Over the wire"


def lenient_authority():
    """A root whose basic constraints are not marked critical, as some company proxies have."""
    usual = trustme.CA()
    key = serialization.load_pem_private_key(usual.private_key_pem.bytes(), None)
    root = x509.load_pem_x509_certificate(usual.cert_pem.bytes())
    builder = x509.CertificateBuilder(
        root.issuer, root.subject, key.public_key(), 1, root.not_valid_before_utc, root.not_valid_after_utc
    )
    for extension in root.extensions:
        builder = builder.add_extension(extension.value, critical=False)
    pem = builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    return trustme.CA.from_pem(pem, usual.private_key_pem.bytes())


async def test_a_root_that_the_user_installed_works_under_the_strict_defaults_of_python_3_13(
    github, tmp_path, monkeypatch
):
    authority, served = lenient_authority(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(served)
    authority.cert_pem.write_to_path(tmp_path / "company.pem")
    default_context = ssl.create_default_context

    def strict_context(**options):
        context = default_context(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict_context)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "company.pem"))
    with serve(github, tls=served) as server:
        assert await title_from(server.url) == "Over the wire"


@pytest.mark.parametrize("content", [None, "not a certificate"])
def test_an_unusable_certificate_file_is_named(tmp_path, monkeypatch, content):
    if content:
        (tmp_path / "ca.pem").write_text(content)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with pytest.raises(UsageError, match="SSL_CERT_FILE"):
        client_for("https://github.invalid")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ALL_PROXY", "ftp://user:hunter2@proxy.invalid"),
        ("https_proxy", "http://user:hunter2@proxy.invalid:port"),
        ("HTTPS_PROXY", "proxy.invalid:99999"),
        ("HTTPS_PROXY", "http://"),
        ("HTTPS_PROXY", "http://proxy..invalid"),
    ],
)
def test_a_broken_proxy_variable_is_named_without_its_password(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(UsageError, match=name.upper()) as raised:
        client_for("https://github.invalid")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("host", ["github.invalid:99999", "xn--a.invalid", "a" * 70 + ".invalid"])
def test_an_impossible_host_is_a_usage_error(host):
    with pytest.raises(UsageError, match="name or port"):
        client_for(f"https://{host}/api/v3")


async def test_a_proxy_is_used_unless_the_host_is_exempt(github, monkeypatch):
    with serve(github) as server, serve(Simulator(Scene())) as proxy:
        proxy.simulator.faults.append(faults.HtmlBody(407))
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        with pytest.raises(TransientError):
            await title_from(server.url)
        assert (proxy.connections_accepted > 0, server.connections_accepted) == (True, 0)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        assert await title_from(server.url) == "Over the wire"


@pytest.mark.parametrize("secure", [False, True])
@pytest.mark.parametrize("fault", [faults.Reset, faults.CutBody])
async def test_a_broken_connection_is_tried_once_more(github, company, monkeypatch, fault, secure):
    monkeypatch.setenv("SSL_CERT_FILE", company[1])
    github.faults.append(fault(times=3))
    with serve(github, tls=company[0] if secure else None) as server:
        with pytest.raises(TransientError, match="was cut"):
            await title_from(server.url)
        assert await title_from(server.url) == "Over the wire"
    assert len(github.requests) == 4


@pytest.mark.parametrize(
    "variables",
    [
        {"NO_PROXY": "fd00::/8"},
        {"NO_PROXY": "[::1],10.0.0.0/8"},
        {"all_proxy": "socks5://proxy.invalid:1080"},
        {"ALL_PROXY": "socks://proxy.invalid"},
        {"HTTP_PROXY": "ftp://proxy.invalid"},
    ],
)
async def test_proxy_settings_that_people_have_do_not_stop_the_start(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    client = client_for("https://github.invalid")
    assert client.session.quota.charged == 0
    await client.session.close()

import shutil
import socket
import ssl
import subprocess

import httpx
import pytest

from ciwatch.simulator.scene import Scene
from ciwatch.simulator.transport import SimulatedTransport
from tests.simulator.asking import API, GitHub, next_link
from tests.support import faults
from tests.support.server import serve

BROKEN_CONNECTIONS = [
    (faults.Reset, httpx.ReadError),
    (faults.Hang, httpx.ReadTimeout),
    (faults.CutBody, httpx.RemoteProtocolError),
]


def failing(*added):
    scene = Scene()
    run = scene.run()
    for name in "abcde":
        run.job(name, end=10, log_padding=200_000)
    github = GitHub(scene)
    github.simulator.faults += added
    return github, run


def test_a_fault_keeps_to_its_limits():
    github, _ = failing(faults.HttpStatus(503, path="/pulls$", start=5, end=20, times=2))
    asked = [(0, "/pulls"), (5, ""), (5, "/pulls"), (6, "/pulls"), (7, "/pulls")]
    assert [github.at(at).get(path).status for at, path in asked] == [200, 200, 503, 503, 200]


def test_a_seed_repeats_a_fault():
    def statuses():
        github, _ = failing(faults.HttpStatus(probability=0.5, seed=3))
        return [github.get("").status for _ in range(20)]

    assert statuses() == statuses()
    assert set(statuses()) == {200, 502}


def test_only_large_pages_fail():
    github, _ = failing(faults.HttpStatus(per_page=100))
    assert [github.get(f"/pulls?per_page={size}").status for size in (100, 30)] == [502, 200]


def test_refusals():
    added = faults.SecondaryLimit(30, end=1), faults.Unauthorized(end=2), faults.HtmlBody()
    github, _ = failing(*added)
    headers = github.get("").headers
    assert (headers["retry-after"], headers["x-ratelimit-remaining"]) == ("30", "5000")
    assert github.at(1).get("").status == 401
    assert github.at(2).get("").body.startswith(b"<!DOCTYPE")


@pytest.mark.parametrize(("skips", "names"), [(False, "abbcde"), (True, "abde")])
def test_pages_shift(skips, names):
    github, run = failing(faults.ShiftingPage(skips))
    assert (
        "".join(job["name"] for job in github.every(f"/actions/runs/{run.id}/jobs?per_page=2", "jobs"))
        == names
    )


def test_links_mislead():
    github, _ = failing(faults.LinkLoop(end=1), faults.ForeignLink(start=1))
    assert next_link(github.get("/pulls?page=2")) == f"{API}/repos/acme/reactor/pulls?page=2"
    assert next_link(github.at(1).get("/pulls")).startswith("https://elsewhere.invalid/")


@pytest.mark.parametrize(
    ("fault", "statuses"),
    [(faults.DroppedRun(), []), (faults.EmptyRunList(), []), (faults.StaleRunList(as_of=0), ["in_progress"])],
)
def test_the_run_list_misleads_under_a_new_etag(fault, statuses):
    github, run = failing()
    etag = github.at(20).get("/actions/runs").headers["etag"]
    github.simulator.faults.append(fault)
    listed = github.get("/actions/runs", if_none_match=etag).json()
    assert [each["status"] for each in listed["workflow_runs"]] == statuses
    assert listed["total_count"] == len(statuses)
    assert github.run(run) == (1, "completed", "success")


def test_one_job_is_malformed():
    github, run = failing(faults.MalformedJob())
    assert list(github.jobs(run)) == [7, "b", "c", "d", "e"]


def test_a_write_can_take_effect_though_its_answer_is_lost():
    github, run = failing(faults.Reset(handled=True, method="POST"))
    assert github.post(f"/actions/runs/{run.id}/cancel").delivery == "reset"
    assert github.at(5).run(run) == (1, "completed", "cancelled")


@pytest.mark.parametrize(("fault", "error"), [*BROKEN_CONNECTIONS, (faults.Offline, httpx.ConnectError)])
async def test_the_transport_breaks_on_the_fake_clock(fault, error):
    github, _ = failing(fault(times=1))
    async with httpx.AsyncClient(transport=SimulatedTransport(github.simulator, 0.5), timeout=30) as client:
        with pytest.raises(error):
            await github.clock.run(client.get(f"{API}/repos/acme/reactor"))
        assert github.clock.monotonic() == (30.5 if fault is faults.Hang else 0.5)
        assert (await github.clock.run(client.get(f"{API}/repos/acme/reactor"))).json()["name"] == "reactor"


@pytest.mark.parametrize(("fault", "error"), BROKEN_CONNECTIONS)
def test_the_server_really_breaks(fault, error):
    github, _ = failing(fault(times=1))
    with serve(github.simulator) as server, httpx.Client(trust_env=False, verify=False) as client:
        with pytest.raises(error):
            client.get(f"{server.url}/repos/acme/reactor", timeout=0.05 if fault is faults.Hang else 5)
        assert client.get(f"{server.url}/repos/acme/reactor").status_code == 200


def test_the_server_keeps_connections_and_stores_logs_on_a_second_port():
    github, run = failing()
    headers = {"authorization": "Bearer demo"}
    with httpx.Client(headers=headers, follow_redirects=True, trust_env=False, verify=False) as client:
        with serve(github.at(10).simulator) as server:
            for job in run.jobs:
                log = client.get(f"{server.url}/repos/acme/reactor/actions/jobs/{job.id}/logs")
            assert str(log.url).startswith(server.storage_url)
            assert log.text.endswith("Cleaning up orphan processes\n")
            assert server.connections_accepted == 2
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", log.url.port))


@pytest.mark.skipif(shutil.which("openssl") is None, reason="openssl is not installed")
def test_the_server_speaks_tls_and_outlives_a_refused_certificate(tmp_path):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with serve(failing()[0].simulator, tls=tls) as server:
        url = f"{server.url}/repos/acme/reactor"
        with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
            httpx.get(url, verify=trust, trust_env=False)
        trust.load_verify_locations(tmp_path / "cert.pem")
        assert httpx.get(url, verify=trust, trust_env=False).json()["url"] == url

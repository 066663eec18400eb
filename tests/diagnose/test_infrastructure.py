import pytest

from ciwatch.diagnose.infrastructure import just_stops, lost_runner
from ciwatch.model.excerpt import OutageKind
from ciwatch.model.runs import Step
from ciwatch.model.state import State
from tests.diagnose.tools import TOOLS
from tests.support.logs import EXIT, excerpt_of, fixture, job_log, stamped, step

EXCUSED = {
    "apt-503": "packages.example answered 503",
    "cargo-503": "packages.example answered 503",
    "docker-pull": "packages.example answered 503",
    "git-503": "packages.example answered 503",
    "git-host": "GitHub could not be reached",
    "go-503": "packages.example answered 503",
    "maven-502": "packages.example answered 502",
    "npm-503": "packages.example answered 503",
    "npm-reset": "packages.example dropped the connection",
    "pip-reset": "packages.example dropped the connection",
    "pip-wheel-503": "packages.example answered 503",
}
FROM_REGISTRY = ["apt-503", "cargo-503", "docker-pull", "go-503", "maven-502", "npm-503", "pip-wheel-503"]
LOST = "The hosted runner lost communication with the server. Anything in your workflow that terminates it…"
FULL = "System.IO.IOException: No space left on device : '/home/runner/runners/_diag/Worker.log'"
SHUT_DOWN = "##[error]The runner has received a shutdown signal. This can happen when the service is stopped."


def infrastructure_reason(excerpt, annotations=()):
    if (excerpt is None or just_stops(excerpt)) and (outage := lost_runner(excerpt, annotations)):
        return outage.text
    outages = [step.outage for step in excerpt.failed_steps if not excerpt.tests.named] if excerpt else []
    return next((each.text for each in outages if each and each.kind is not OutageKind.SUSPECTED), None)


def reason(folder, output, annotations=(), script="make"):
    content = stamped("set-up") + step(script, *output.splitlines(), EXIT)
    return infrastructure_reason(excerpt_of(folder, content), annotations)


def stopped(folder, output):
    content = stamped("set-up") + step("make", *output.splitlines())
    return excerpt_of(folder, content, [Step(1, "make", State.FAILED)])


@pytest.mark.parametrize("tool", TOOLS)
def test_of_all_fixtures_only_the_outages_are_excused(tmp_path, tool):
    assert reason(tmp_path, fixture(tool)) == EXCUSED.get(tool)


@pytest.mark.parametrize("tool", FROM_REGISTRY)
@pytest.mark.parametrize("host", ["localhost:4873", "127.0.0.1", "verdaccio", "10.0.0.7", "shop.internal"])
def test_the_projects_own_registry_is_no_excuse(tmp_path, tool, host):
    assert reason(tmp_path, fixture(tool).replace("packages.example", host)) is None


@pytest.mark.parametrize("tool", [*FROM_REGISTRY, "git-host", "pip-reset"])
@pytest.mark.parametrize(
    "after",
    [
        "prices.csv has 3 columns, not 4",
        "https://shop.example/download is a dead link",
        "the till answered with status 500",
        fixture("gcc"),
        fixture("pytest"),
    ],
)
def test_an_outage_that_the_step_survived_is_no_excuse(tmp_path, tool, after):
    assert reason(tmp_path, fixture(tool) + after) is None


def test_an_outage_in_a_step_that_passed_is_no_excuse(tmp_path):
    update = step("apt-get update || true", *fixture("apt-503").splitlines())
    excerpt = excerpt_of(tmp_path, stamped("set-up") + update + step("test -f dist/app", EXIT))
    assert infrastructure_reason(excerpt) is None


@pytest.mark.parametrize(
    "output",
    [
        "AssertionError: expected 200, got 503 Service Unavailable from https://packages.example/till",
        "AssertionError: 'No space left on device' not in output",
        "requests.exceptions.HTTPError: 503 Server Error: Service Unavailable for url: https://shop.example/",
        "npm error network request to https://pakages.example/a failed, reason: getaddrinfo ENOTFOUND",
        "Error: guide/install.html: https://shop.example/download timed out",
        "broken link: https://tools.example/frob.zip: 503 Service Unavailable",
        "npm error 404 Not Found - GET https://packages.example/error-503",
        "npm error notarget No matching version found for http-503@5.0.3.",
        "npm error Error: connect ETIMEDOUT 10.0.0.7:5432",
        "fatal: unable to access 'https://github.com/shop/till/': The requested URL returned error: 403",
        "fatal: unable to access 'https://gihub.com/shop/till/': Could not resolve host: gihub.com",
        "Error: ENOSPC: System limit for number of file watchers reached",
        "echo: write error: No space left on device: /dev/full",
        "warning: failed to get successful HTTP response from `https://packages.example/a`, got 503",
        "FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory",
        fixture("pip-reset").replace("ERROR: Could", "Collecting six\nERROR: Could"),
        fixture("pytest").replace("assert 4 == 3", "OSError: [Errno 28] No space left on device"),
        fixture("go-test") + fixture("go-503"),
        fixture("tsc") + fixture("npm-503"),
        fixture("gcc") + SHUT_DOWN,
    ],
)
def test_what_may_be_the_projects_fault_is_no_excuse(tmp_path, output):
    assert reason(tmp_path, output) is None


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("curl -fsSL https://tools.example/frob.tar.gz | tar xz", "tools.example answered 503"),
        ("curl -fLO https://github.com/shop/till/releases/download/v1/till", "GitHub answered 503"),
        ("curl -f https://staging.shop.example/health", None),
        ("curl -f http://localhost:8080/frob.zip", None),
        ("curl -fO https://tools.example/frob.zip\ncurl -f localhost:8080/health", None),
        ('curl -fO https://tools.example/frob.zip\ncurl -f "$SITE"', None),
        ("./install.sh", None),
    ],
)
def test_curl_is_excused_only_for_a_download(tmp_path, script, expected):
    assert reason(tmp_path, fixture("curl-503"), script=script) == expected


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (LOST, "the runner was lost"),
        (FULL, "the runner's disk was full"),
        (f"AssertionError: {LOST}", None),
        ("The job has exceeded the maximum execution time of 5m0s", None),
    ],
)
def test_an_annotation_explains_a_log_that_stops_or_is_gone(tmp_path, message, expected):
    assert infrastructure_reason(None, [message]) == expected
    assert infrastructure_reason(stopped(tmp_path, "copying 3 files"), [message]) == expected


@pytest.mark.parametrize("tool", ["pytest", "gcc", "python"])
def test_a_lost_runner_does_not_excuse_what_failed_before(tmp_path, tool):
    assert infrastructure_reason(stopped(tmp_path, fixture(tool)), [LOST]) is None


def test_a_warning_of_little_space_counts_only_when_the_log_stops(tmp_path):
    warning = ["You are running out of disk space. The runner will stop working when it runs out."]
    assert infrastructure_reason(stopped(tmp_path, "copying"), warning) == "the runner's disk was full"
    assert reason(tmp_path, "Tests failed", warning) is None


def test_a_tool_that_finds_the_disk_full_is_excused(tmp_path):
    assert reason(tmp_path, fixture("disk").replace("/dev/full", "dist/app")) == "the runner's disk was full"


def test_a_runner_that_is_shut_down_says_so_in_the_log(tmp_path):
    log = job_log(f"linking\n{SHUT_DOWN}", ending="##[error]The operation was canceled.")
    assert infrastructure_reason(excerpt_of(tmp_path, log)) == "the runner was shut down"


@pytest.mark.parametrize(
    ("script", "output"),
    [
        ("tox -e ci", "HTTPError: 500 Server Error: Internal Server Error for url: /api/cart"),
        ("bash ci/smoke.sh update", "GET /cart: HTTP 500"),
        ("go test -run download ./...", "panic: connection closed"),
        ("mytool init", "Error: connection closed"),
        ("curl -f https://staging.shop.example/api/orders -o orders.json", fixture("curl-503")),
    ],
)
def test_a_step_that_runs_the_project_does_not_only_fetch(tmp_path, script, output):
    assert reason(tmp_path, output, script=script) is None

"""What the pull request's diff means for a failure."""

import pytest

from ciwatch.blame.changes import changed_path
from ciwatch.model.diff import ChangedFile, Diff, Edit, parse_patch
from ciwatch.simulator.scene import DAY
from tests.blame.stories import GREEN, OLD, SOURCE_PATCH, UNUSED_IMPORT, failing, in_step, passing_like, story
from tests.support.faults import HttpStatus
from tests.support.logs import fixture
from tests.support.world import World

OUTAGE = in_step("npm ci", fixture("npm-503"))


async def cause_of(scene):
    return (await World(scene).report())["causes"][0]


def lint_at(line, path="src/app.py"):
    return failing(UNUSED_IMPORT.replace("src/app.py:2", f"{path}:{line}"))


@pytest.mark.parametrize(
    ("job", "in_diff", "blame"),
    [
        (lint_at(2), "line", "pr"),
        (lint_at(2, "/home/runner/work/reactor/reactor/src/app.py"), "line", "pr"),
        (lint_at(3), "file", "pr"),
        (lint_at(2, "app.py"), "file", "unknown"),
        (in_step("cd src && flake8", UNUSED_IMPORT.removeprefix("src/")), "line", "pr"),
        (in_step("cd web && flake8", UNUSED_IMPORT), "file", "unknown"),
        (failing("src/app.py:2:1: warning: unused\n" + fixture("curl-503")), None, "unknown"),
        (lint_at(2, "lib/src/app.py"), "none", "unknown"),
        (failing("Error: the bundle is too large"), None, "unknown"),
    ],
)
async def test_a_pass_on_an_older_commit_is_enough_only_in_a_changed_file(job, in_diff, blame):
    cause = await cause_of(story([GREEN, None], job))
    assert (cause["in_diff"], cause["blame"]) == (in_diff, blame)


@pytest.mark.parametrize(
    ("on_main", "line", "in_diff"),
    [
        ("@@ -0,0 +1,5 @@\n+a\n+b\n+c\n+d\n+e", 7, "line"),
        ("@@ -0,0 +1,5 @@\n+a\n+b\n+c\n+d\n+e", 2, "file"),
        ("@@ -9,0 +10,1 @@\n+a", 2, "line"),
        pytest.param("", 2, "file", id="GitHub gives no patch"),
    ],
)
async def test_lines_are_those_of_the_merge_with_a_base_that_changed_the_file_too(on_main, line, in_diff):
    scene = story([GREEN], GREEN)
    merged = scene.commit(at=-600)
    scene.commits[merged].patches = {"src/app.py": on_main}
    scene.run("Lint", merged_with=merged).job("flake8", **lint_at(line))
    cause = await cause_of(scene)
    assert (cause["in_diff"], cause["blame"]) == (in_diff, "pr" if in_diff == "line" else "unknown")


async def test_a_line_is_not_sure_where_the_bases_changes_may_have_been_cut_short():
    scene = story([GREEN], GREEN)
    merged = scene.commit(at=-600)
    scene.commits[merged].patches = {f"docs/{number}.md": "" for number in range(400)}
    scene.run("Lint", merged_with=merged).job("flake8", **lint_at(2))
    assert (await cause_of(scene))["in_diff"] == "file"


async def test_mains_error_on_a_changed_line_is_mains():
    assert (await cause_of(story([lint_at(9)], lint_at(2))))["blame"] == "base"


@pytest.mark.parametrize(
    ("files", "blame"),
    [
        (SOURCE_PATCH, "infrastructure"),
        (["web/package-lock.json"], "unknown"),
        ([".npmrc"], "unknown"),
        ([".github/workflows/ci.yml"], "unknown"),
        ({"src/config.js": "@@ -1 +1 @@\n-a\n+const mirror = 'https://packages.example/'"}, "unknown"),
        ([f"docs/{number}.md" for number in range(1001)], "unknown"),
    ],
)
async def test_an_outage_excuses_only_a_change_that_cannot_explain_it(files, blame):
    assert (await cause_of(story([passing_like(OUTAGE)], OUTAGE, files=files)))["blame"] == blame


async def test_a_changed_script_may_explain_the_outage_in_it():
    job = in_step("./ci/deps.sh", fixture("npm-503"))
    cause = await cause_of(story([passing_like(job)], job, files=["ci/deps.sh"]))
    assert "but the pull request changed ci/deps.sh; a re-run will tell" in cause["evidence"][0]


@pytest.mark.parametrize(("main", "ours", "blame"), [(OLD, OLD, "base"), (GREEN, OUTAGE, "unknown")])
async def test_a_diff_that_is_refused_is_not_known(main, ours, blame):
    world = World(story([main], ours))
    world.github.faults.append(HttpStatus(404, path="/files$"))
    (cause,) = (await world.report())["causes"]
    assert (cause["blame"], cause["in_diff"]) == (blame, None)


@pytest.mark.parametrize(("files", "blame"), [(SOURCE_PATCH, "unknown"), (["package.json"], "pr")])
async def test_an_advisory_is_the_pull_requests_only_if_it_changed_a_dependency(files, blame):
    job = in_step("npm audit", "left-pad  <2\nGHSA-abcd-1234-wxyz\n1 high severity vulnerability")
    assert (await cause_of(story([passing_like(job)], job, files=files)))["blame"] == blame


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("npm ci", fixture("npm-404")),
        ("make deps", fixture("npm")),
        ("./build.sh", fixture("pip-version")),
        ("sudo apt-get install libfrob", fixture("apt")),
        ("docker build .", fixture("docker")),
        ("docker build .", "ERROR: failed to solve: packages.example/library/web:1.8-slim: not found"),
        ("docker compose up", "Error response from daemon: manifest unknown"),
        ("curl -f https://tools.example/a.tgz", "curl: (22) The requested URL returned error: 404"),
        ("./build.sh", "error: failed to download https://tools.example/frob.zip: HTTP 404"),
        ("go mod download", "go: tools.example/frob@v1.2.3: invalid version: unknown revision v1.2.3"),
        ("mvn verify", "[ERROR] Could not find artifact shop:frob:jar:1.2 in central"),
        ("./gradlew build", "* What went wrong:\n> Could not find shop.tools:frob:1.2."),
        ("cargo build", 'error: failed to select a version for the requirement `frob = "^9"`'),
        ("uv run lint", "error: No solution found: Because frob was not found in the package registry"),
    ],
    ids=lambda text: text[:20],
)
@pytest.mark.parametrize(("files", "blame"), [(SOURCE_PATCH, "unknown"), (["package.json"], "pr")])
async def test_a_missing_download_is_the_pull_requests_only_if_it_changed_what_is_fetched(
    command, output, files, blame
):
    job = in_step(command, output)
    assert (await cause_of(story([passing_like(job)], job, files=files)))["blame"] == blame


@pytest.mark.parametrize(
    "output",
    [
        "bash: line 1: frobnicate: command not found",
        "src/Other.java:3: error: package shop.till does not exist",
        "error: GET http://localhost:3000/cart answered 404",
        "error: the package is 404 kB, and may be 400 kB",
    ],
)
async def test_what_the_project_itself_lacks_is_no_missing_download(output):
    job = in_step("make preview", output)
    assert (await cause_of(story([passing_like(job)], job)))["blame"] == "pr"


@pytest.mark.parametrize(("age", "blame"), [(0.5, "pr"), (3, "unknown")])
async def test_what_is_published_may_have_changed_since_an_old_pass(age, blame):
    job = in_step("npm ci", fixture("npm-peers"))
    scene = story([None], job)
    scene.run("CI", sha=scene.tip(), at=-age * DAY).job("test", **passing_like(job))
    assert (await cause_of(scene))["blame"] == blame


def test_a_patch_is_read_as_its_edits():
    patch = "@@ -1,4 +1,4 @@\n a\n-b\n+B\n c\n-d\n\\ No newline\n+D\n@@ -9,0 +10,2 @@ def f():\n+x\n+y"
    assert parse_patch(patch).edits == (Edit(2, 1, 2, 1), Edit(4, 1, 4, 1), Edit(10, 0, 10, 2))


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ("D:\\a\\shop\\shop\\web\\src\\a.ts", "web/src/a.ts"),
        ("src/a.ts", "web/src/a.ts"),
        ("/app/web/src/a.ts", "web/src/a.ts"),
        ("/app/node_modules/x/web/src/a.ts", None),
        ("/opt/tool/setup.py", None),
        ("index.ts", None),
    ],
)
def test_a_printed_path_is_matched_only_to_the_one_file_that_it_can_mean(printed, expected):
    diff = Diff(dict.fromkeys(["web/src/a.ts", "setup.py", "a/index.ts", "b/index.ts"], ChangedFile()))
    assert changed_path(printed, diff.files) == expected


@pytest.mark.parametrize(
    "output",
    [
        "Error: Input required and not supplied: token",
        "deploy: error: API_TOKEN is not set",
        "HttpError: Resource not accessible by integration",
        "[ERROR] Could not resolve dependencies for project shop: status code: 401, Unauthorized",
        "E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 2291",
    ],
)
@pytest.mark.parametrize(
    ("files", "blame"), [(SOURCE_PATCH, "unknown"), ([".github/workflows/ci.yml"], "pr")]
)
async def test_a_missing_secret_or_lock_is_the_pull_requests_only_if_it_changed_the_step(
    output, files, blame
):
    job = in_step("make preview", output)
    assert (await cause_of(story([passing_like(job)], job, files=files)))["blame"] == blame


@pytest.mark.parametrize(
    "output",
    [
        "src/other.c:401:5: error: too few arguments to function 'add'",
        "src/other.ts(3,7): error TS2741: Property 'token' is missing in type '{}'",
        "error: the bundle is 401 kB, and may be 400 kB",
    ],
)
async def test_an_error_in_the_code_is_no_missing_secret(output):
    job = in_step("make preview", output)
    assert (await cause_of(story([passing_like(job)], job)))["blame"] == "pr"

"""The default demo: a pull request in its last minute of CI, and its neighbours in the inbox."""

import random
from functools import partial

from ciwatch.simulator.jobs import CHECKOUT, EXIT_CODE_1
from ciwatch.simulator.scene import (
    HOUR,
    Pull,
    Review,
    Scene,
    SimulatedAnnotation,
    SimulatedGate,
    SimulatedJob,
    SimulatedRun,
    SimulatedStep,
)
from ciwatch.simulator.scenes import elsewhere
from ciwatch.simulator.scenes import review_text as text

_EARLIER_WORK = (
    "Share buffers between calls",
    "Name traced arguments",
    "Drop Julia 1.9",
    "Lower reductions directly",
    "Explain sharding",
    "Cache compiled kernels",
    "Fix broadcasting of scalars",
    "Release 0.2.9",
)
_FLAKY_AT = (2, 5, 7)
_PUSHED = -305
_BUILT = -250
_GROUPS = ("core", "neural_networks", "integration")
# When each group's job ends, for each version, system and architecture.
_ENDS = {
    ("1.10", "ubuntu", "x64"): (-71, -9, -160),
    ("1.10", "ubuntu", "x86"): (6, 15, 39),
    ("1.10", "macos", "arm64"): (-38, 21, 44),
    ("1.10", "windows", "x64"): (11, 47, 49),
    ("1.11", "ubuntu", "x64"): (-64, 3, 28),
    ("1.11", "macos", "arm64"): (-22, 26, 46),
    ("1.11", "windows", "x64"): (18, 50, 48),
    ("nightly", "ubuntu", "x64"): (9, 33, 42),
}
_USUAL_SECONDS = {"core": 168, "neural_networks": 226, "integration": 34}
_SET_UP_JULIA = SimulatedStep(
    "Set up Julia", "julia-actions/setup-julia@v2", "Julia is on the PATH", weight=0.1
)
_POST_CHECKOUT = SimulatedStep("Post Run actions/checkout@v4", weight=0.01)
_DEPRECATION = SimulatedAnnotation(
    "Node.js 20 actions are deprecated. Please update the following actions to use Node.js 24: "
    "actions/checkout@v4, julia-actions/setup-julia@v2.",
    level="warning",
)


def build() -> Scene:
    """A pull request whose jobs start, fail and finish within a minute."""
    scene = Scene("acme/reactor")
    scene.longest_retry = 15
    scene.files.update(text.WORKFLOWS)
    scene.require("CI passed", "Format", app="github-actions")
    scene.require("license/cla", classic=True)

    for age, message in zip(range(len(_EARLIER_WORK), 0, -1), _EARLIER_WORK, strict=True):
        at = -age * 9 * HOUR
        examples = _all_green(scene, scene.commit(message, at=at), at)
        if age in _FLAKY_AT:
            examples.conclusion, examples.log = "failure", text.FLAKY_TIMER
    scene.tags["v0.2.9"] = scene.tip()
    base = scene.commit("Trace through while loops", at=-5 * HOUR, sha="9c1e07b")
    _ci(scene.run("CI", sha=base, at=-5 * HOUR))
    _format(scene.run("Format", sha=base, at=-5 * HOUR))
    _downstream(scene.run("Downstream", sha=base, at=-5 * HOUR))
    _docs(scene.run("Docs", sha=base, at=-5 * HOUR), broken_link_at=-5 * HOUR + 190)

    _under_review(scene)
    _neighbours(scene)
    elsewhere.add_to(scene)
    return scene


def _under_review(scene: Scene) -> None:
    pull = scene.pull(
        358,
        "Add hlo_call",
        branch="hlo-call",
        sha="1a95462",
        at=_PUSHED,
        files=text.patches(text.SOURCES),
        body=text.DESCRIPTION,
        reviewers=["octocat"],
        review="review_required",
        conversations=[("src/Ops.jl", text.DISCUSSED_LINE, *text.CONVERSATION)],
    )
    pull.reviews.append(Review("lisa", "COMMENTED", pull.sha, "A welcome addition. I have one question."))
    pull.on_feedback = partial(_answer_feedback, scene, pull)
    for path, source in text.SOURCES.items():
        scene.file(path, source, sha=pull.sha)

    ci = scene.run("CI", at=_PUSHED + 3, number=1412)
    _ci(ci, live=True)
    ci.artifact("libreactor-linux-x64", size=48_300_000, at=_BUILT)
    ci.artifact("build-timings.csv", content=text.BUILD_TIMINGS.encode(), at=_BUILT, content_type="text/csv")
    ci.artifact("precompile-cache", size=2_150_000, at=_BUILT, expired=True)
    ci.artifact("coverage", files={"lcov.info": text.COVERAGE, "summary.txt": "91.4% of lines\n"}, at=-9)
    for group in _GROUPS:
        job = ci[_test_name("1.10", group, "ubuntu", "x86")]
        files = {
            "junit.xml": text.junit(group),
            "logs/test-output.txt": text.plain(text.failing_tests(group)),
        }
        ci.artifact(f"test-report-x86-{group}", files=files, at=job.end)

    _format(scene.run("Format", at=_PUSHED + 3, number=903))
    examples = _docs(scene.run("Docs", at=_PUSHED + 3, number=877), broken_link_at=24)
    examples.start, examples.end = -64, 32
    examples.conclusion, examples.passes_on_retry, examples.log = "failure", True, text.FLAKY_TIMER
    downstream = scene.run("Downstream", at=_PUSHED + 3, number=412)
    flaky = _downstream(downstream)[1]
    flaky.conclusion, flaky.passes_on_retry, flaky.log = "failure", True, text.FLAKY_DOWNLOAD
    downstream.rerun_failed(at=-84)

    scene.status(pull.sha, "license/cla", at=_PUSHED + 5, description="Contributor agreement is signed")
    scene.check(
        pull.sha,
        "codecov/patch",
        listed=-9,
        start=30,
        end=52,
        title="94.1% of the diff is covered (target 90%)",
        summary="16 of 17 new lines are covered. `src/Ops.jl` has one line that no test reaches.",
        annotations=[
            SimulatedAnnotation("Added line #L14 was not covered by tests", "warning", "src/Ops.jl", 14)
        ],
    )
    scene.check(
        pull.sha, "codecov/project", listed=-9, start=30, end=53, title="91.4% (+0.1%) against 9c1e07b"
    )


def _answer_feedback(scene: Scene, pull: Pull, now: float) -> None:
    """Have the author push a fix, and main gain a commit that the pull request must be updated with."""
    failing = [_test_name("1.10", group, "ubuntu", "x86") for group in _GROUPS]
    fix = scene.push_and_test(pull, now + 6, "Use Int64 on 32-bit systems too", fixed=failing)
    scene.file("src/Ops.jl", text.FIXED_SOURCES["src/Ops.jl"], sha=fix)
    pull.files, pull.conversations, pull.behind = text.patches(text.FIXED_SOURCES), (), True
    # It comes after the push, whose runs thus still have main's broken link.
    mended = scene.commit("Mend the link to the tutorial", at=now + 12)
    _all_green(scene, mended, now - 600)


def _neighbours(scene: Scene) -> None:
    def opened(number: int, title: str, branch: str, author: str, at: float) -> Pull:
        pull = scene.pull(number, title, branch=branch, author=author, at=at, files=["src/Compiler.jl"])
        scene.status(pull.sha, "license/cla", at=at + 5, description="Contributor agreement is signed")
        return pull

    awaiting = opened(361, "Fuse reductions with their producers", "fuse-reductions", "hubot", -150)
    awaiting.reviewers, awaiting.review = ["octocat"], "review_required"
    _all_green(scene, awaiting.sha, -147)

    _all_green(
        scene, opened(355, "Speed up tracing of tuples", "trace-tuples", "lisa", -3 * HOUR).sha, -3 * HOUR
    )

    draft = opened(360, "Sharding across devices", "sharding", "mona", -40 * 60)
    draft.draft = True
    _format(scene.run("Format", at=-40 * 60))

    opened(359, "Fix a typo in the tutorial", "patch-1", "newcomer", -HOUR).fork = "newcomer"
    _ci(scene.run("CI", at=-HOUR, conclusion="action_required"))
    _format(scene.run("Format", at=-HOUR, conclusion="action_required"))

    _all_green(scene, opened(357, "Release 0.3.0", "release-0.3", "lisa", -2 * HOUR).sha, -2 * HOUR)
    preview = scene.run("Preview", at=-2 * HOUR)
    site = preview.job("Build site", seconds=74)
    preview.job(
        "Deploy to staging", needs=[site], seconds=20, gate=SimulatedGate("staging", ["octocat", "lisa"])
    )

    opened(349, "Rename TracedArray to Tracer", "rename-tracer", "hubot", -4 * HOUR).mergeable = False


def _all_green(scene: Scene, sha: str, at: float) -> SimulatedJob:
    """Add a passing run of each workflow, and return the Examples job, which the caller may make flaky."""
    _ci(scene.run("CI", sha=sha, at=at))
    _format(scene.run("Format", sha=sha, at=at))
    examples = _docs(scene.run("Docs", sha=sha, at=at))
    _downstream(scene.run("Downstream", sha=sha, at=at))
    return examples


def _test_name(version: str, group: str, system: str, arch: str) -> str:
    return f"Julia {version} - {group} - {system} - {arch}"


def _steps(*steps: SimulatedStep) -> list[SimulatedStep]:
    return [CHECKOUT, _SET_UP_JULIA, *steps, _POST_CHECKOUT]


def _ci(run: SimulatedRun, live: bool = False) -> None:
    """Add the CI workflow's jobs. In the `live` run, they end during the demo and those on x86 fail."""
    rng = random.Random(run.sha)
    compile_step = SimulatedStep("Compile libreactor", "julia deps/build.jl", text.BUILD)
    built = run.job(
        "Build", seconds=_BUILT - _PUSHED - 5, steps=_steps(compile_step), annotations=[_DEPRECATION]
    )
    tests = []
    for (version, system, arch), ends in _ENDS.items():
        for group, end in zip(_GROUPS, ends, strict=True):
            seconds = round(
                _USUAL_SECONDS[group] * rng.uniform(0.94, 1.06) * (1.15 if system == "windows" else 1)
            )
            job = run.job(
                _test_name(version, group, system, arch),
                needs=[built],
                seconds=seconds,
                conclusion="success",
                labels=[f"{system}-latest"],
                annotations=[_DEPRECATION],
                steps=_steps(
                    SimulatedStep(
                        "Precompile", "julia --project -e 'using Pkg; Pkg.precompile()'", text.PRECOMPILE, 0.5
                    ),
                    SimulatedStep(
                        "Run tests", "julia --project -e 'using Pkg; Pkg.test()'", text.passing_tests(group)
                    ),
                ),
            )
            if live:
                job.start, job.end = max(end - seconds, _BUILT + 2), end
            if live and arch == "x86":
                job.conclusion, job.log = "failure", text.failing_tests(group)
                job.annotations = [
                    _DEPRECATION,
                    SimulatedAnnotation(text.FAILURE, path="test/ops.jl", line=text.FAILING_LINE),
                    EXIT_CODE_1,
                ]
            tests.append(job)
    run.job("Package", needs=tests, seconds=41, steps=_steps(SimulatedStep("Bundle", "julia deps/bundle.jl")))
    gate = SimulatedStep("Check the results", 'test "$TESTS" = success')
    run.job("CI passed", needs=tests, always=True, seconds=3, steps=[gate])


def _format(run: SimulatedRun) -> None:
    run.job(
        "Format",
        seconds=38,
        steps=_steps(SimulatedStep("Check formatting", "julia ci/format.jl", "42 files checked")),
    )
    run.job(
        "Spelling", seconds=9, steps=[CHECKOUT, SimulatedStep("Check spelling", "typos", "No typos found")]
    )


def _docs(run: SimulatedRun, broken_link_at: float | None = None) -> SimulatedJob:
    """Add the Docs workflow's jobs, and return the Examples job."""
    steps = _steps(
        SimulatedStep("Build the manual", "julia --project=docs docs/make.jl", "[ Info: 31 pages written")
    )
    manual = run.job("Manual", seconds=142, steps=steps, annotations=[_DEPRECATION])
    steps = [
        CHECKOUT,
        SimulatedStep("Check links", "python ci/check_links.py docs/build", "412 links checked"),
    ]
    links = run.job("Links", needs=[manual], seconds=40, conclusion="success", steps=steps)
    if broken_link_at is not None:
        links.start, links.end = broken_link_at - 40, broken_link_at
        manual.start, manual.end = links.start - 144, links.start - 2
        links.conclusion, links.log = "failure", text.BROKEN_LINK
    steps = _steps(SimulatedStep("Run the examples", "julia docs/examples.jl", "     Testing tests passed"))
    return run.job("Examples", seconds=96, steps=steps)


def _downstream(run: SimulatedRun) -> list[SimulatedJob]:
    steps = _steps(SimulatedStep("Test the package", "julia ci/downstream.jl", "     Testing tests passed"))
    packages = {"Lumen": 121, "Orbit": 95, "Quiver": 143}
    return [run.job(f"test ({name})", seconds=seconds, steps=steps) for name, seconds in packages.items()]

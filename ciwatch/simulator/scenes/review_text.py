"""The logs, sources and workflow files of the `review` scene."""

import re

_RED, _GREEN, _CYAN, _GREY, _BOLD, _OFF = (f"\x1b[{code}m" for code in (91, 32, 36, 90, 1, 0))

_OPS = """\
module Ops

using ..Reactor: MLIR, TracedArray, current_block

\"\"\"
    hlo_call(code, args...; entry="main")

Splice the StableHLO module `code` into the trace, and call its `entry` on `args`.
\"\"\"
function hlo_call(code::String, args::TracedArray...; entry="main")
    parsed = MLIR.parse_module(code)
    callee = MLIR.lookup(parsed, entry)
    if callee === nothing
        throw(ArgumentError("hlo_call: no function named $entry"))
    end
    call = MLIR.call!(current_block(), callee, args)
    return map(result -> TracedArray{element_type(result)}(result), MLIR.results(call))
end

element_type(value) = MLIR.is_integer(value) ? Int : Float64

end
"""

_OPS_TEST = """\
using Reactor, Test
using Reactor: Ops

const ADD = \"\"\"
func.func @main(%a: tensor<3xi64>, %b: tensor<3xi64>) -> tensor<3xi64> {
  %sum = stablehlo.add %a, %b : tensor<3xi64>
  return %sum : tensor<3xi64>
}
\"\"\"

@testset "hlo_call" begin
    x = Reactor.to_device(Int64[1, 2, 3])
    y, = @jit Ops.hlo_call(ADD, x, x)

    @test size(y) == (3,)
    @test eltype(y) == Int64
    @test Array(y) == [2, 4, 6]
end
"""

SOURCES = {"src/Ops.jl": _OPS, "test/ops.jl": _OPS_TEST}
FIXED_SOURCES = SOURCES | {"src/Ops.jl": _OPS.replace("? Int :", "? Int64 :")}
DESCRIPTION = """\
Adds `Ops.hlo_call`, which splices a StableHLO module into the current trace and calls its entry point.

With it, a model that was exported from another framework can be used inside a compiled function."""
DISCUSSED_LINE = next(at for at, line in enumerate(_OPS.splitlines(), 1) if line.startswith("element_type"))
CONVERSATION = ("lisa", "Is `Int` right here? Its width depends on the system.", "mona", "I will check.")
FAILING_LINE = _OPS_TEST.splitlines().index("    @test eltype(y) == Int64") + 1
FAILURE = f"""\
Test Failed at test/ops.jl:{FAILING_LINE}
  Expression: eltype(y) == Int64
   Evaluated: Int32 == Int64"""

_SUITES = {
    "core": {"tracing": 212, "broadcasting": 340, "control flow": 96, "linear algebra": 158},
    "neural_networks": {"dense layers": 64, "convolutions": 120, "attention": 48, "gradients": 233},
    "integration": {"serialisation": 27, "random numbers": 41},
}

BUILD = "\n".join(
    f"{_GREEN}[{index}/6]{_OFF} Compiling {unit}.cpp"
    for index, unit in enumerate(("api", "buffers", "client", "dialects", "passes", "runtime"), 1)
)
PRECOMPILE = "\n".join(
    [
        f"{_GREEN}{_BOLD}Precompiling{_OFF} project...",
        *(
            f"{_GREEN}  ✓ {_OFF}{name}"
            for name in ("Preferences", "Adapt", "Scratch", "ReactorCore", "Reactor")
        ),
        "  5 dependencies successfully precompiled. 38 already precompiled.",
    ]
)
BUILD_TIMINGS = "unit,seconds\napi,4.1\nbuffers,2.7\nclient,6.0\ndialects,14.2\npasses,9.8\nruntime,3.3\n"
COVERAGE = "SF:src/Ops.jl\nDA:11,24\nDA:12,24\nDA:13,24\nDA:14,0\nDA:16,24\nDA:17,24\nend_of_record\n"

BROKEN_LINK = f"""\
Checking 412 links on 31 pages
{_GREEN}ok{_OFF}  index.html (38 links)
{_GREEN}ok{_OFF}  tutorials/first-steps.html (21 links)
{_GREEN}ok{_OFF}  api/ops.html (164 links)
Traceback (most recent call last):
  File "/home/runner/work/reactor/reactor/ci/check_links.py", line 58, in <module>
    main(sys.argv[1])
  File "/home/runner/work/reactor/reactor/ci/check_links.py", line 51, in main
    raise BrokenLinkError(f"{{page}}: {{url}} answered {{status}}")
{_RED}BrokenLinkError: tutorials/profiling.html: https://example.com/tracing/guide answered 404{_OFF}
"""

FLAKY_DOWNLOAD = f"""\
{_GREEN}{_BOLD}   Resolving{_OFF} package versions...
{_GREEN}{_BOLD} Downloading{_OFF} artifact: OrbitData
{_RED}{_BOLD}ERROR: {_OFF}LoadError: RequestError: Connection reset by peer while requesting https://example.com/OrbitData.tar.gz
Stacktrace:
 [1] download_artifact(name::String)
{_GREY}   @ Pkg.Artifacts Artifacts.jl:371{_OFF}
in expression starting at /home/runner/work/reactor/reactor/ci/downstream.jl:9
"""


def plain(coloured: str) -> str:
    """Return the text without its colour codes."""
    return re.sub(r"\x1b\[\d+m", "", coloured)


def _suites(group: str) -> list[str]:
    lines = [f"{_GREEN}{_BOLD}     Testing{_OFF} Running tests..."]
    for name, count in _SUITES[group].items():
        lines.append(f"{_BOLD}Test Summary:  | {_GREEN}Pass  {_CYAN}Total{_OFF}")
        lines.append(f"{name:<14} | {_GREEN}{count:>4}  {_CYAN}{count:>5}{_OFF}")
    return lines


def passing_tests(group: str) -> str:
    return "\n".join([*_suites(group), f"{_GREEN}{_BOLD}     Testing{_OFF} Reactor tests passed"])


def failing_tests(group: str) -> str:
    where = f"/home/runner/work/reactor/reactor/test/ops.jl:{FAILING_LINE}"
    return "\n".join(
        [
            *_suites(group),
            f"hlo_call: {_RED}{_BOLD}Test Failed{_OFF} at {_BOLD}{where}{_OFF}",
            *FAILURE.splitlines()[1:],
            "",
            "Stacktrace:",
            " [1] macro expansion",
            f"{_GREY}   @ {where} [inlined]{_OFF}",
            " [2] top-level scope",
            f"{_GREY}   @ /home/runner/work/reactor/reactor/test/runtests.jl:21{_OFF}",
            f"{_BOLD}Test Summary:  | {_GREEN}Pass  {_RED}Fail  {_CYAN}Total{_OFF}",
            f"hlo_call       | {_GREEN}   2  {_RED}   1  {_CYAN}    3{_OFF}",
            f"{_RED}{_BOLD}ERROR: {_OFF}LoadError: Some tests did not pass: 2 passed, 1 failed, 0 errored.",
            f"{_RED}{_BOLD}ERROR: {_OFF}Package Reactor errored during testing",
        ]
    )


def junit(group: str) -> str:
    passed = "".join(f'  <testsuite name="{name}" tests="{n}"/>\n' for name, n in _SUITES[group].items())
    failed = f'    <testcase name="eltype"><failure>{FAILURE}</failure></testcase>\n'
    suite = f'  <testsuite name="hlo_call" tests="3">\n{failed}  </testsuite>\n'
    return f"<testsuites>\n{passed}{suite}</testsuites>\n"


WORKFLOWS = {
    ".github/workflows/ci.yml": """\
name: CI
on: [push, pull_request]
jobs:
  build:
    name: Build
    runs-on: ubuntu-latest
    steps:
      - run: julia deps/build.jl
  test:
    name: Julia ${{ matrix.version }} - ${{ matrix.group }} - ${{ matrix.os }} - ${{ matrix.arch }}
    needs: build
    runs-on: ${{ matrix.os }}-latest
    strategy:
      fail-fast: false
      matrix:
        version: ["1.10", "1.11", nightly]
        group: [core, neural_networks, integration]
        os: [ubuntu, macos, windows]
        arch: [x64, x86, arm64]
        exclude:
          - {os: ubuntu, arch: arm64}
          - {os: macos, arch: x64}
          - {os: macos, arch: x86}
          - {os: windows, arch: x86}
          - {os: windows, arch: arm64}
          - {version: "1.11", arch: x86}
          - {version: nightly, arch: x86}
          - {version: nightly, os: macos}
          - {version: nightly, os: windows}
    steps:
      - run: julia --project -e 'using Pkg; Pkg.test()'
  package:
    name: Package
    needs: test
    runs-on: ubuntu-latest
    steps:
      - run: julia deps/bundle.jl
  passed:
    name: CI passed
    needs: test
    if: always()
    runs-on: ubuntu-latest
    env:
      TESTS: ${{ needs.test.result }}
    steps:
      - run: test "$TESTS" = success
""",
    ".github/workflows/format.yml": """\
name: Format
on: [push, pull_request]
jobs:
  format:
    name: Format
    runs-on: ubuntu-latest
    steps:
      - run: julia ci/format.jl
  spelling:
    name: Spelling
    runs-on: ubuntu-latest
    steps:
      - run: typos
""",
    ".github/workflows/docs.yml": """\
name: Docs
on: [push, pull_request]
jobs:
  manual:
    name: Manual
    runs-on: ubuntu-latest
    steps:
      - run: julia --project=docs docs/make.jl
  links:
    name: Links
    needs: manual
    runs-on: ubuntu-latest
    steps:
      - run: python ci/check_links.py docs/build
  examples:
    name: Examples
    runs-on: ubuntu-latest
    steps:
      - run: julia docs/examples.jl
""",
    ".github/workflows/downstream.yml": """\
name: Downstream
on: [push, pull_request]
jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        package: [Lumen, Orbit, Quiver]
    steps:
      - run: julia ci/downstream.jl
""",
    ".github/workflows/preview.yml": """\
name: Preview
on: pull_request
jobs:
  site:
    name: Build site
    runs-on: ubuntu-latest
    steps:
      - run: ./ci/build-site.sh
  deploy:
    name: Deploy to staging
    needs: site
    environment: staging
    runs-on: ubuntu-latest
    steps:
      - run: ./ci/deploy.sh
""",
}

FLAKY_TIMER = """\
     Testing Running tests...
debounce: Test Failed at /home/runner/work/reactor/reactor/docs/examples.jl:31
  Expression: fired == 1
   Evaluated: 2 == 1
Test Summary: | Pass  Fail  Total
debounce      |   11     1     12
ERROR: LoadError: Some tests did not pass: 11 passed, 1 failed, 0 errored, 0 broken.
"""


def patches(sources: dict[str, str]) -> dict[str, str]:
    """Return the patches that add these files."""
    lines = {path: source.splitlines() for path, source in sources.items()}
    return {
        path: f"@@ -0,0 +1,{len(added)} @@" + "".join(f"\n+{line}" for line in added)
        for path, added in lines.items()
    }

"""The runners that ciwatch knows."""

from ciwatch.diagnose.runners import (
    ant,
    bazel,
    bun,
    cargo,
    ctest,
    dotnet,
    ginkgo,
    go,
    googletest,
    gradle,
    jest,
    julia,
    minitest,
    mocha,
    nextest,
    node,
    phpunit,
    playwright,
    pytest,
    rspec,
    surefire,
    unittest,
    vitest,
)
from ciwatch.diagnose.runners.runner import with_repeat_counts

_PYTHON = (pytest.RUNNER, unittest.RUNNER)
_JAVASCRIPT = (
    jest.RUNNER,
    vitest.RUNNER,
    mocha.RUNNER,
    mocha.CYPRESS,
    playwright.RUNNER,
    bun.RUNNER,
    node.RUNNER,
)
_NATIVE = (
    go.RUNNER,
    ginkgo.RUNNER,
    cargo.RUNNER,
    nextest.RUNNER,
    googletest.RUNNER,
    ctest.RUNNER,
    bazel.RUNNER,
)
_JVM = (surefire.RUNNER, gradle.RUNNER, ant.RUNNER)
_OTHERS = (dotnet.RUNNER, rspec.RUNNER, minitest.RUNNER, phpunit.RUNNER, julia.RUNNER)

RUNNERS = {
    runner.name: with_repeat_counts(runner) for runner in (*_PYTHON, *_JAVASCRIPT, *_NATIVE, *_JVM, *_OTHERS)
}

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

_PYTHON = (pytest, unittest)
_JAVASCRIPT = (jest, vitest, mocha, playwright, bun, node)
_NATIVE = (go, ginkgo, cargo, nextest, googletest, ctest, bazel)
_JVM = (surefire, gradle, ant)
_OTHERS = (dotnet, rspec, minitest, phpunit, julia)
_ALL = [module.RUNNER for module in (*_PYTHON, *_JAVASCRIPT, *_NATIVE, *_JVM, *_OTHERS)]

RUNNERS = {runner.name: with_repeat_counts(runner) for runner in (*_ALL, mocha.CYPRESS)}

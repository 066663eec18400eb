"""The runners that ciwatch knows."""

from ciwatch.diagnose.runners import (
    ant,
    bazel,
    bun,
    cargo,
    ctest,
    dart,
    dotnet,
    exunit,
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
    pest,
    phpunit,
    playwright,
    pytest,
    rspec,
    surefire,
    swift,
    unittest,
    vitest,
)
from ciwatch.diagnose.runners.runner import with_repeat_counts

_PYTHON = (pytest, unittest)
_JAVASCRIPT = (jest, vitest, mocha, playwright, bun, node)
_NATIVE = (go, ginkgo, cargo, nextest, googletest, ctest, bazel)
_JVM = (surefire, gradle, ant)
_OTHERS = (dotnet, rspec, minitest, phpunit, pest, julia, swift, dart, exunit)
_ALL = [module.RUNNER for module in (*_PYTHON, *_JAVASCRIPT, *_NATIVE, *_JVM, *_OTHERS)]

RUNNERS = {runner.name: with_repeat_counts(runner) for runner in (*_ALL, mocha.CYPRESS, swift.SWIFT_TESTING)}

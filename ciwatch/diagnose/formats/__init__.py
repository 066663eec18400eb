"""The formats of test reports: XML as a stream, JUnit in its dialects, and TRX.

The root element decides the format, never the file's name: `testsuites` or `testsuite`, or `TestRun` for TRX.
A byte-order mark decides the encoding, else the XML declaration, else it is UTF-8.

The JUnit dialects are those of pytest, unittest-xml-reporting, Jest, Vitest, Mocha, Playwright, `node
--test`, gotestsum, go-junit-report, nextest, Surefire, Gradle, Ant, RSpec, PHPUnit, CTest, GoogleTest and
Bazel. Where the writer can be told, a test is named as in its log, and otherwise from `classname` and `name`.

- `failed` is a case with `failure` or `error`, or a TRX result of `Failed`, `Error`, `Timeout` or `Aborted`.
- `flaky` is a case with only `flakyFailure`, `rerunFailure` or their `Error` forms. For Go and Gradle it is a
  failed case that is repeated and passes.
- `not_loaded` is a file or package that did not import or compile, or an error of a suite itself.

Cases are counted, and a header's totals are ignored. A Go test or TRX result that only sums up failed ones
within it is not listed. Characters that XML forbids are dropped, since runners do write them.

A report is refused if it is broken, declares entities, or exceeds 100 MB, 1,000,000 elements, a depth of 100,
4 MB in one tag, or 1,000 kinds of element and attribute. Tests past 20,000 are only counted. A name is cut at
500 characters and a message at 200.
"""

"""What a log or a test report says went wrong.

An excerpt is made in these steps, once `logs/outline.py` has found where each step starts:

1. `window` picks the lines that count, and `scorer` and `rules` say what each means.
2. `routine` and `last_words` tell, for any tool, which lines break its routine and which only sum up.
3. `ranking` scores the lines. One that the last green log has too scores a tenth as much.
4. `reported_tests` picks the leading test: the first with a message, or with the message that most share.
5. `picker` and `context` pick the lead with its values and place. Further lines count for less the more of
   their kind are shown. The runner's checkout path is dropped and rulers are shortened.
6. `headline` joins the test's or check's name, the compared values, the message and its deepest cause.

A test's name gives way to its message, and a test that passed on a retry to one that failed. An error about a
missing report gives way to the step that should have written it. The end of a log that just stops gives way
to the job's annotations. A saved log with failed tests needs no `##[error]` line.

`changes` compares two logs' runner images, actions' commits, tools (Python, Node.js, npm, Yarn, Go, Rust,
Ruby, Java, Gradle, Maven, .NET, Git, CMake's compilers, the tool cache) and packages (pip, uv, Poetry, mamba,
pnpm, Bun, Bundler, Cargo, Go, Maven, Composer, Julia, apt).

To add a rule:

1. Save the tool's output for a small broken input in `tests/diagnose/fixtures/`, and say in `TOOLS` in
   `tests/diagnose/tools.py` what the excerpt must show. The general scorer may already pass. A test fails for
   any alternative of a rule that decides no line of a fixture or of `rule_examples.txt`.
2. Add a `Rule` under the tool in `rules.py`. It describes a tool, never a project. Weights 9 and 10 are for
   lines that only a failure prints, 7 and 8 for those that a passing job may print too, and less for hints.
3. Run the tests, `make scores` and `python -m tests.bench.big_log`, which checks that patterns take linear
   time.
"""

"""The table of what the lines of known tools mean. `__init__.py` explains how to add a rule."""

from enum import Enum, auto
from typing import NamedTuple


class LineKind(Enum):
    """The part that a line plays in a failure."""

    TEST = auto()  # names a test, hook or target that failed
    MESSAGE = auto()  # says what went wrong: an assertion, an exception, a tool's error
    DIAGNOSTIC = auto()  # a compiler's or linter's finding, which is never a passing test's output
    ROOT = auto()  # what lies under other errors: the machine, the network, a chained exception
    DETAIL = auto()  # means something only beside another line: a place, an expected value
    SUMMARY = auto()  # says which part gave up, and not why
    NOISE = auto()  # never shown


class Rule(NamedTuple):
    """A pattern for one form of line, with its kind and a weight from 1 to 10.

    `pattern` is matched at the start of a line, after its indent and any wrapper's prefix. One that begins
    with "…" may match anywhere. A group called `name` is the failing test's name. `before` and `after` count
    the lines that belong with this one, and `joins` those of the lines after it that a headline needs.
    """

    kind: LineKind
    weight: float
    pattern: str
    after: int = 0
    before: int = 0
    joins: int = 0


TEST, MESSAGE, DIAGNOSTIC, ROOT, DETAIL, SUMMARY, NOISE = LineKind
ERROR_KINDS = frozenset({MESSAGE, DIAGNOSTIC, ROOT})
ANYWHERE = "…"
INSTALLERS = "package installers"
_FILE = r"(?:[A-Za-z]:)?[^\s:(]+"
_EXCEPTION = r"(?:[\w.$:\\]+Error|[\w.$:\\]*Exception|[\w.]+Failure)(?: \[\w+\])?(?::(?!:)| at |$)"


def _noise(*patterns: str) -> list[Rule]:
    return [Rule(NOISE, 0, pattern) for pattern in patterns]


# Rules that the code asks for by name. Each has its place in the table too.
ALL_PASSED = Rule(
    NOISE,
    0,
    r"Tests run: \d+, Failures: 0, Errors: 0|test result: ok|OK(?: \(|$)"
    r"|Tests:? +(?:\d+ skipped, )?\d+ passed|(?:=+ )?\d+ passed(?!.*(?:failed|error))"
    r"|\d+ examples, 0 failures(?!.*error)|Passed! +- ",
)
PASSED = Rule(
    NOISE,
    0,
    r"[✓✔√○↓] |ok\b|PASS(?:ED)?\b|SKIP(?:PED)?\b|XFAIL\b|--- (?:PASS|SKIP)|\((?:pass|skip)\) "
    r"|=== (?:RUN|PAUSE|CONT|NAME)\b",
)
SOURCE = Rule(DETAIL, 0, r"raise [\w.]+(?:\(|$| from )|throw \w|\d+ [|│] ")
VALUE = Rule(
    DETAIL, 6, r"(?i:expected|received|actual|evaluated|got|want|left|right|but was|symbol)\b[\w ]{0,24}: "
)
DIFF_HEADER = Rule(DIAGNOSTIC, 6, r"diff --git \S|\+\+\+ \S+\.\w+(?:\s|$)")
CAUSES = (Rule(ROOT, 7, r"Caused by: \S"), Rule(ROOT, 7, r"Caused by:$", 2))
# A step that runs whatever happens misses what a failed one should have left.
MISSING_OUTPUT = Rule(
    MESSAGE,
    3,
    r"\W{0,3}(?:\w*Error: )?(?:(?:Path does not exist|Could not find any (?:files|test|JUnit))\b"
    r"|No (?:test |coverage |JUnit )?(?:files?|reports?|results?)[\w ]{0,20} (?:found|match)"
    r"|Failed tests? were found|ENOENT: .{0,200}(?:coverage|junit|lcov|test-results))",
)
# npm repeats parts of an error as fields, each on a line of its own.
NPM_FIELD = Rule(SUMMARY, 3, r"(?:command|path|code|errno|syscall|workspace|location) \S")
FAILED_HOOK = Rule(TEST, 8, r"(?=.*Failed)(?P<name>[^.].{0,80}?)\.{3,}Failed$", 2)
# `ranking.py` gives this to a row that says FAIL in a table whose other rows say PASS or OK.
FAILED_ROW = Rule(TEST, 6.5, "a failed row among passing ones", after=2)
GRADLE_HEADING = Rule(MESSAGE, 6, r"\* What went wrong:", 4)

# The first rule that matches decides, so particular tools come before the forms that many share.
# A look-ahead at the start of a rule only rules most lines out sooner.
RULES: dict[str, list[Rule]] = {
    "passing tests": [ALL_PASSED, PASSED],
    "progress": _noise(
        r"\[ *(?:OK|RUN|PASSED|SKIPPED|-+|=+) *\]|Passed |Skipped |\[gw\d+\] .{0,10}(?:PASSED|SKIPPED|XFAIL)",
        r"\S++(?: \S++){0,8}? (?:PASSED|SKIPPED|XFAIL|XPASS|STARTED)\b",
        r".*\.\.\.(?: ?(?:ok|skipped|ignored|expected failure)| *(?:Passed|Skipped))\b",
        r"Running \S+$",
        r"(?:Download(?:ing|ed)|Compiling|Checking|Collecting|Installing|Unpacking|Fetching) (?!.*(?i:fail))",
        r"(?=[a-f]{0,11}\d)[0-9a-f]{7,12} [A-Za-z]",  # git log --oneline
        r"Requirement already|Using cached|Setting up |Get:\d",
        r"go: downloading|-- (?:Performing|Looking)",
        r"\[ *\d+(?:%|/\d+)\] (?:Building|Linking|Built|Generating)|> Task \S+(?: [A-EG-Z][A-Z-]+)?$",
    ),
    "boilerplate": _noise(
        r"Post job cleanup|Cleaning up orphan|Terminate orphan",
        r"To see the full stack trace|Re-run Maven",
        r"For more information|\[Help \d\]|-> \[Help|After correcting",
        r"mvn <args>|Please refer to |See \S+ for |See dump files|\* (?:Try|Get more help|Exception is)",
        r"> (?:Run with|Get more help)|(?:Run with|Use) --|FAILURE: Build|INFO: (?:Elapsed|\d+ process)",
        r"BUILD FAIL|Deprecated Gradle|\d+ actionable",
        r"A complete log of this run|This is probably not a problem",
        r"(?:code )?ELIFECYCLE|errno \d|Failed at the ",
        r"info Visit |note: run with `RUST_BACKTRACE|note: This error originates",
        r"Traceback \(most recent|During handling of the above",
        r"The above exception was|Stack ?[Tt]race:|Node\.js v",
        r"\.\.\. \d+ (?:more|common frames)|-- Docs: ",
        r"[=_-]+ (?:FAILURES|ERRORS|short test summary|Captured )",
        r"rake aborted|Tasks: TOP|\(See full trace|stack backtrace:",
        r"- (?:duration|exit code): |(?:Error|Failure):$",
        r"Ran \d+ tests? in |Publishing [Bb]uild [Ss]can|Configuration cache entry|\+ expected - actual",
        r"(?:npm|yarn) (?:WARN|warn|notice)|\(node:\d+\) ",
    ),
    "wrappers, which say only that what they ran has failed": [
        NPM_FIELD,
        Rule(SUMMARY, 3, r"Lifecycle script \S+ failed|\W?ERR_PNPM_RECURSIVE|lerna ERR! .* exited \d"),
        Rule(SUMMARY, 3, r"NX +Running targets? .* failed|Failed tasks:$|- [@\w/.-]+:[\w:-]+$"),
        Rule(
            SUMMARY,
            3,
            r"\S+: (?:exit \d+ \(|FAIL code \d)|evaluation failed|nox > (?:Command|Session) .*failed"
            r"|ERROR conda\.cli\.main_run",
        ),
        Rule(
            SUMMARY, 3, r"error: (?:subprocess-exited-with-error|metadata-generation-failed|legacy-install)"
        ),
        Rule(
            SUMMARY,
            3,
            r"× (?:.* did not run successfully|Encountered error while)"
            r"|(?:ERROR: )?Failed (?:building wheel|to build \S+$)",
        ),
        Rule(SUMMARY, 4, r"(?:Error: )?(?:Too many retries|Final attempt failed|Attempt \d+ failed)"),
        Rule(
            SUMMARY,
            4,
            r"(?:ERROR|FAILED): (?:Build did NOT complete|\S+/BUILD(?:\.bazel)?:\d+:\d+: .* failed: \(Exit)"
            r"|Target \S+ failed to build",
        ),
        Rule(SUMMARY, 4, r"\S+ ?: error MSB(?:3073|6006|8066)|Build FAILED|\*\* \w+ FAILED \*\*"),
        Rule(SUMMARY, 5, r"error: failed to run custom build command|process didn't exit successfully"),
        Rule(SUMMARY, 4, r"Failed: +\S+#\S|(?:\w+ )?(?i:build|job|task|run) failed\W*(?:https?://\S+)?$"),
        MISSING_OUTPUT,
    ],
    "pytest": [
        Rule(TEST, 9, r"(?:FAILED|ERROR) (?:[^\s:]*[/\\])?(?P<name>[\w.-]+::\S+)"),
        Rule(TEST, 7, r"_+ (?!coverage: )(?:ERROR (?:at \w+ of|collecting) )?(?P<name>[^\s_].*) _+$"),
        Rule(
            MESSAGE, 9, r"E {2,}(?:assert |[\w.]*(?:Error|Exception|Failed|Warning)\b|[\w.]+: |fixture )", 2
        ),
        Rule(MESSAGE, 8, r"Expected:$", 3, joins=3),
        Rule(DETAIL, 5, r"E {2,}\S"),
        Rule(DETAIL, 6, r"\S+\.py:\d+: [A-Z]\w+$|> {3,}\S"),
        Rule(DIAGNOSTIC, 8, r"(?:FAIL|ERROR:?) (?:Required test coverage|Coverage failure)"),
    ],
    "unittest": [
        Rule(TEST, 9, r"(?:FAIL|ERROR|UNEXPECTED SUCCESS)(?: \[[\d.]+s\])?: (?P<name>\w+) \([\w.]+\)"),
        Rule(ROOT, 9, r"…Fatal Python error: ", 3),
        Rule(DETAIL, 4, r'File "[^"]+", line \d+', 1),
    ],
    "jest, vitest, mocha and other JavaScript runners": [
        *_noise(r"● Console"),
        Rule(TEST, 9, r"● (?P<name>.+)", 1),
        Rule(TEST, 9, r"FAIL +(?:\S+ +){1,2}> (?P<name>.+)", 1),
        Rule(TEST, 7, r"FAIL +(?:\S+ )?(?P<name>\S+\.[cm]?[jt]sx?)"),
        Rule(SUMMARY, 3, r"✖ \d+ problems?|\d+ failing$"),
        Rule(DIAGNOSTIC, 9, r"[✘X] \[ERROR\] ", 1),
        Rule(MESSAGE, 7, r"error: [|>]-?$", 2, joins=2),
        Rule(MESSAGE, 5, r"message: ['\"]?(?!failed)\w"),
        Rule(TEST, 7, r"(?:[✕×✗✘✖]|not ok \d+(?: -)?) +(?!.*# TODO)(?=.*[^\W\d_])(?P<name>.+)", 1),
        Rule(TEST, 8, r"(?:Chrome|Firefox|HeadlessChrome|Safari|Edge)[^)]{0,80}\) (?P<name>.+) FAILED$", 1),
        Rule(MESSAGE, 8, r"(?:Error: )?expect\(.*\)\.|thrown: ", 2),
        Rule(DIAGNOSTIC, 8, r"Jest: .*threshold|ERROR: Coverage for "),
        Rule(DETAIL, 5, r"> \d+ \| |❯ \S+:\d+"),
    ],
    "tsc, eslint and bundlers": [
        Rule(DIAGNOSTIC, 10, r"…error TS\d+: "),
        Rule(DIAGNOSTIC, 9, r"\d+:\d+ +(?:error|✖|Error:) "),
        Rule(DIAGNOSTIC, 4, r"\d+:\d+ +(?:warning|Warning:) "),
        Rule(DIAGNOSTIC, 9, r"Module not found: |Type error: |\[!\] ", 0, 1),
        Rule(DIAGNOSTIC, 8, r"ERROR in |error during build", 2),
    ],
    "go": [
        Rule(TEST, 9, r"--- FAIL: (?P<name>\S+)", 2),
        Rule(MESSAGE, 9, r"panic: |WARNING: DATA RACE"),
        Rule(DIAGNOSTIC, 9, _FILE + r"\.go:\d+:\d+: "),
        Rule(MESSAGE, 6, r"\w+_test\.go:\d+: (?!Skip)\S", 2),
        Rule(MESSAGE, 8, r"\[(?:FAILED|PANICKED)\] \S", 2),
        Rule(DETAIL, 6, r"Error Trace:|Messages: "),
        Rule(SUMMARY, 5, r"FAIL\s+\S+\s+(?:[\d.]+s|\[\w+ failed\])"),
        Rule(MESSAGE, 7, r"go: .*(?:requires|invalid|unknown|missing|cannot|needed|error)", 1),
    ],
    "cargo": [
        Rule(
            SUMMARY, 3, r"error: (?:could not compile|aborting due|test (?:run )?failed|\d+ targets? failed)"
        ),
        Rule(DIAGNOSTIC, 10, r"error\[\w+\]: ", 1),
        Rule(DETAIL, 5, r"--> \S+:\d+"),
        Rule(TEST, 8, r"test (?P<name>.+) \.\.\. FAILED"),
        Rule(MESSAGE, 9, r"thread '.*panicked at", 3),
        Rule(DIAGNOSTIC, 9, r"Diff in \S+", 2),
    ],
    "gcc, clang, MSVC and linkers": [
        Rule(
            SUMMARY,
            4,
            r"(?:collect2|clang\S*|[gc]\+\+|g?cc)(?:\.exe)?: error: (?:ld returned|linker command)",
        ),
        Rule(DIAGNOSTIC, 10, _FILE + r":\d+(?::\d+)?:? (?:- )?(?:fatal |Fatal )?(?:error|ERROR|Error)\b", 1),
        Rule(DIAGNOSTIC, 10, r"…: (?:fatal )?error [A-Z]{1,6}\d{3,5}(?<!MSB3073)(?<!MSB8066) ?:"),
        Rule(
            DIAGNOSTIC, 10, r"…undefined reference to|multiple definition of|undefined symbol:|cannot find -l"
        ),
        Rule(
            DIAGNOSTIC, 10, r"Undefined symbols for architecture|ld: library .*not found|duplicate symbol", 2
        ),
        Rule(MESSAGE, 9, r"(?:==\d+== ?ERROR|SUMMARY): \w+Sanitizer|\S+ runtime error: "),
        Rule(MESSAGE, 8, r"…Assertion [`'].*failed|terminate called after", 1),
    ],
    "cmake, ninja and make": [
        Rule(DIAGNOSTIC, 9, r"CMake Error", 3),
        Rule(DIAGNOSTIC, 9, r"configure: error|\S+ \*\*\* (?:No rule|No targets|missing sep)"),
        Rule(SUMMARY, 4, r"FAILED: \S|\S*make\S*: \*\*\* |ninja: build stopped"),
    ],
    "gtest and Catch2": [
        Rule(MESSAGE, 9, _FILE + r":\d+: (?:Failure|FAILED:)$", 4),
    ],
    "maven, gradle, ant and JUnit": [
        Rule(
            SUMMARY,
            4,
            r"Tests run:.*Fail|\d+ tests completed, |> (?:There were|Compilation) fail|> Task \S+ FAILED",
        ),
        Rule(SUMMARY, 4, r"Failed to execute goal .*(?:test failures|Compilation failure)|COMPILATION ERROR"),
        Rule(SUMMARY, 4, r"Failed to execute goal .*: Command execution failed"),
        Rule(MESSAGE, 8, r"Failed to execute goal ", 2),
        Rule(
            TEST,
            8,
            r"(?=.*<<< (?:FAILURE|ERROR))(?P<name>[\w.$]++)\S*+(?: \S++){0,6} ++(?:-- )?Time elapsed",
            1,
        ),
        Rule(TEST, 9, r"(?:Run \d+: )?(?P<name>[A-Z][\w$]*\.[\w$]+)(?::\d+\S* | » |>\S+ )"),
        Rule(SUMMARY, 6, r"(?:Failed tests|Tests in error):", 2),
        Rule(DIAGNOSTIC, 10, _FILE + r"\.\w+:\[\d+(?:,\d+)?\] |e: \S+", 2),
        Rule(TEST, 9, r"(?=.*>)(?P<name>[\w.$]+(?: [^>]+)? > .+) FAILED$", 2),
        GRADLE_HEADING,
        Rule(TEST, 7, r"(?:Test|TEST) (?P<name>\S+) FAILED|- .* \*\*\* FAILED \*\*\*"),
        *CAUSES,
    ],
    "dotnet": [
        Rule(MESSAGE, 8, r"Assert\.\w+(?:\(\) Failure| failed)", 2),
        Rule(DETAIL, 5, r"Error Message:", 2),
    ],
    "rspec and minitest": [
        Rule(MESSAGE, 8, r"(?:[\d.]+\) )?Failure/Error:", 3),
        Rule(TEST, 9, r"(?P<name>[A-Z][\w:]*#test_.*?)(?: \[\S+\])?:$", 2),
        Rule(DETAIL, 5, r"# \./\S+:\d+"),
        Rule(MESSAGE, 8, r"\S+:\d+:in [`'].*\([A-Z][\w:]+\)$|An error occurred while (?:loading|installing)"),
    ],
    "phpunit": [
        Rule(MESSAGE, 9, r"Failed asserting that |(?:PHP )?(?:Fatal|Parse) error: ", 1),
    ],
    "numbered failures of phpunit, rspec, mocha, JUnit and ExUnit": [
        Rule(SUMMARY, 2, r"\d+\) (?:Failure|Error|Skipped):$"),
        Rule(TEST, 8, r"\d+\) (?P<name>\S.*)", 2),
    ],
    "Julia": [
        Rule(MESSAGE, 9, r"(?:.{1,100}: )?(?:Test Failed|Error During Test|Unexpected Pass) at \S", 3),
        Rule(SUMMARY, 4, r"ERROR: (?:LoadError: )?(?:Some tests did not pass|Package \S+ errored during)"),
        Rule(MESSAGE, 8, r"ERROR: (?:LoadError: |Unsatisfiable requirements)", 1),
        Rule(DETAIL, 4, r"in expression starting at |@ \S+ \S+\.jl:\d+"),
    ],
    "docker": [
        Rule(SUMMARY, 6, r"(?:ERROR: )?(?:failed to \w+: )*process \".*did not complete|buildx failed with"),
        Rule(MESSAGE, 8, r"(?:ERROR: )?failed to (?:solve|build)"),
        Rule(DETAIL, 5, r"\d+ \| >>> |Dockerfile:\d+"),
    ],
    "pre-commit, formatters and linters": [
        FAILED_HOOK,
        Rule(DIAGNOSTIC, 8, r"[Ww]ould reformat:? |reformatted \S|Fixing \S*[./]\S+$|\[warn\] \S+\.\w+$"),
        Rule(SUMMARY, 6, r"…Code style issues|files were modified by this hook|would be reformatted"),
        Rule(DIAGNOSTIC, 9, r"…Imports are incorrectly sorted"),
        Rule(DIAGNOSTIC, 9, _FILE + r":\d+(?::\d+)?:? (?:[A-Z]{1,4}\d{3,4}\b|[CWEF]: )"),
        Rule(DIAGNOSTIC, 8, r"[A-Z]{1,4}\d{3,4} (?:\[\*\] )?[A-Z`]", 2),
        Rule(DIAGNOSTIC, 8, r"In \S+ line \d+:", 2, joins=2),
        Rule(DIAGNOSTIC, 6, r"modified: +\S"),
        DIFF_HEADER,
    ],
    INSTALLERS: [
        Rule(DIAGNOSTIC, 9, r"ERROR: (?:Could not find a version|No matching distribution|Cannot install)"),
        Rule(
            DIAGNOSTIC,
            8,
            r"The conflict is caused by|(?:×|error:) No solution found|Your requirements could not be",
            3,
            joins=2,
        ),
        Rule(
            DIAGNOSTIC,
            9,
            r"…ERR_PNPM_(?!RECURSIVE)|ERESOLVE \w|No matching version found|lockfile needs to be",
        ),
        Rule(
            DIAGNOSTIC, 9, r"…can only install packages when|version solving failed|lockfile would have been"
        ),
        Rule(MESSAGE, 9, r"E: [A-Z]"),
        Rule(DIAGNOSTIC, 9, r"…Could not (?:resolve dependenc|resolve all|find artifact|find gem)", 1),
    ],
    "the shell": [
        Rule(ROOT, 8, r"…: command not found|: not found$|is not recognized as |: unbound variable"),
        Rule(ROOT, 8, r"…syntax error near unexpected|: bad substitution|Segmentation fault|\(core dumped\)"),
        Rule(MESSAGE, 6, r"…No such file or directory|Permission denied"),
    ],
    "the network": [
        Rule(ROOT, 6, r"…Could not resolve host|failure in name resolution|Name or service not known"),
        Rule(ROOT, 6, r"…ECONN(?:RESET|REFUSED)|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|TLS handshake timeout"),
        Rule(
            ROOT, 6, r"…Connection (?:refused|reset|timed out)|certificate verify failed|rate limit exceeded"
        ),
        Rule(
            ROOT,
            6,
            r"…Service Unavailable|Bad Gateway|Too Many Requests|toomanyrequests|403:? Forbidden"
            r"|Gateway Time-?out|too many 5\d\d error responses|Read timed out",
        ),
        Rule(ROOT, 7, r"curl: \(\d+\)"),
        # pip goes on to say only that it found no version.
        Rule(ROOT, 8, r"WARNING: Retrying \(Retry\(total=0,"),
    ],
    "memory, disk and time": [
        Rule(
            ROOT,
            10,
            r"…No space left on device|ENOSPC|not enough space on the disk"
            r"|running out of disk space|heap out of memory",
        ),
        Rule(
            ROOT, 9, r"…OutOfMemoryError|Cannot allocate memory|OOMKilled|Killed signal|signal: (?:killed|9)"
        ),
        Rule(ROOT, 9, r"Killed(?:$|: 9)|.{0,200}Killed(?<=\d Killed)\b|(?:fatal error: .*)?[Oo]ut of memory"),
        Rule(
            ROOT, 10, r"…exceeded the maximum execution time|has timed out after|received a shutdown signal"
        ),
    ],
    "forms that many tools share": [
        Rule(SUMMARY, 4, r"(?:\w*Error: |error:? )?(?:Command failed|Process exited|The process .* failed)"),
        Rule(SUMMARY, 3, r"\+{1,3} exit [1-9]\d*$"),
        Rule(SUMMARY, 4, r"subprocess\.CalledProcessError|error: Recipe .* failed"),
        Rule(
            SUMMARY,
            4,
            r"(?=.*+(?:(?<=\d)|(?<=\d[').])|(?<=\d[').]{2})))"
            r".{0,300}?(?:exited|failed|finished|returned|[Ee]xit) (?:with |\()?(?:a )?(?:non-?zero )?"
            r"(?:(?:exit |error |return )?(?:code|status|value):? ?)?['(]?-?\d{1,10}[').]{0,2}$",
        ),
        Rule(MESSAGE, 7.5, r"(?:Uncaught |Unhandled exception\. |Exception in thread \S+ )?" + _EXCEPTION, 1),
        Rule(MESSAGE, 7.5, r"[A-Z]\w+(?:::[A-Z]\w+)+:(?: |$)"),
        Rule(TEST, 6, r"(?:Test )?(?![A-Z]+ )(?P<name>\S*[^\s:]) (?:\.\.\. )?FAIL(?:ED)?\b"),
        Rule(MESSAGE, 7, r"(?:[\w./-]+: |│ )?(?i:error|fatal(?: error)?)(?:\[\S+\])?: +\S", 1),
        Rule(DIAGNOSTIC, 6, _FILE + r"\.\w+:\d+:\d+:? (?!(?i:warning|note|info))\S"),
        Rule(DIAGNOSTIC, 4, _FILE + r"\.[a-z]{1,6}:\d+: (?!(?i:warning|note|info|in )|\w+Warning)\S"),
        VALUE,
        SOURCE,
        Rule(DETAIL, 4.5, r"[-+](?![-+]) *(?!Expected$|Received$)\S"),
        Rule(DETAIL, 3.5, r"at \S.*:(?:line )?\d+"),
    ],
}

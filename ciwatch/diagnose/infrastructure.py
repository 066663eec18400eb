"""Tells whether a step failed because of its runner, or of a service outside the project.

An outage is certain only if the step was fetching something, the service was not the project's own, and the
step gave up on a temporary error. Where only some of that is shown, it is suspected.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from ciwatch.diagnose.context import message_of
from ciwatch.diagnose.network import (
    URL,
    Certainty,
    NetworkError,
    describe,
    hosts_in,
    is_assertion,
    is_github,
    is_own_host,
    network_error_in,
)
from ciwatch.diagnose.ranking import STRONG, ScoredLine
from ciwatch.diagnose.rules import ERROR_KINDS, PASSED, LineKind
from ciwatch.diagnose.signature import is_generic
from ciwatch.logs.line import Marker
from ciwatch.model.excerpt import Excerpt, FailedStep, Outage, OutageKind

_DISK_FULL = "the runner's disk was full"
# The runner's own messages. They are matched from the start, since a test may quote them.
_RUNNER = [
    (re.compile(pattern), reason)
    for pattern, reason in [
        (r"The (?:hosted|self-hosted) runner\b.{0,200} lost communication with", "the runner was lost"),
        (r"The hosted runner encountered an error while running your job", "the runner was lost"),
        (r"The runner has received a shutdown signal", "the runner was shut down"),
        (r"The job was not acquired by Runner", "no runner took the job"),
        (
            r"(?:Unhandled exception\. )?(?:System\.IO\.IOException: )?"
            r"(?:No space left on device|There is not enough space on the disk)",
            _DISK_FULL,
        ),
    ]
]
_LOW_DISK = "You are running out of disk space"
_NO_SPACE = re.compile(r"(?i)no space left on device|not enough space on the disk")
# These are small whatever the disk holds.
_NOT_THE_DISK = re.compile(r"(?i)/dev/(?:full|shm)|inotify|watch|shared memory")
_CANCELLED = re.compile(r"The operation was cancell?ed")

# A step's last lines are read back to this many that are neither progress nor a stack frame.
_CLOSING_LINES = 25
_MOST_LINES = 400
# One error's report takes a few lines, of which one has the address and another the reason.
_LINES_OF_A_REPORT = 6
_WEIGHT_OF_AN_ERROR = 3

_QUOTED = re.compile(r"(['\"`]).{0,80}?\1")
_PATH_OR_URL = re.compile(r"(?<!\S)\S*[/\\]\S*")
# That something was being fetched shows in the words around an error, or in the shape of its address.
_FETCHING = re.compile(
    r"(?i)download|upload|install|transfer|\bpull|\bclon(?:e|ing)|artifact|dependenc|registry|repositor"
    r"|\bpackage|mirror|manifest|metadata|unable to access|\bimport |^(?:gzip|tar): "
    r"|\bnpm (?:error|ERR!)|\bpip\b"
)
_ADDRESS_OF_PACKAGE = re.compile(
    r"/(?:v2|simple|@v)/|\.(?:t?gz|xz|bz2|zst|zip|deb|rpm|whl|jar|pom|gem|nupkg|git)\b"
)
# A check of links asks for such addresses too, and a broken one may be the change's.
_LINK_CHECK = re.compile(r"(?i)broken.?link|dead link|link.?check")
# What tools go on to say of a request that failed.
_FOLLOW_UP = re.compile(
    r"(?i)download|upload|install|fetch|resol[vu]|retr[yi]|attempt|network|connect|prox(?:y|ies)|\bHTTP|request"
    r"|remote|repositor|registry|mirror|packag|dependenc|artifact|index|access|try again|time:|^body:"
    r"|^(?:gzip|tar|xz|unzip): |^\[notice\]|^Caused by|^\W*(?:code|errno|syscall)\b"
    r"|stack ?trace|exception|continue|abort|giving up|\blayer|\bblob|^<"
)
_WILL_RETRY = re.compile(r"(?i)\bretrying\b|will retry|(?:tries|retries|attempts) (?:left|remaining)")
_LAST_RETRY = re.compile(
    r"(?i)total=0\b|\b0 (?:tries|retries|attempts)|giving up"
    r"|(?:too many|max(?:imum)?|after \d+) (?:retries|attempts)"
)
# pip says this when it could not ask for the versions at all.
_NO_VERSIONS = re.compile(r"\(from versions: none\)|No matching distribution found")
_REFUSING_STATUS = re.compile(r"(?<![\w./:-])E?40[1349]\b(?![./-]\w|\s?m?s\b)")
_REFUSED = re.compile(
    r"(?i)not found|no such (?!host)|does not exist|no matching|denied"
    r"|unauthori[sz]ed|forbidden|authentication (?:failed|required)|conflict|(?<!Hash Sum )mismatch"
)
_REQUEST = r"get|fetch|download|upload|connect|access|reach|resolv|load|retriev|request|open|clon|pull|push"
_FAILED = r"fail(?:ed|ure)|could ?n[o']t|unable|cannot|error"
_FAILED_REQUEST = re.compile(rf"(?i)(?=.*\b(?:{_FAILED})\b).*\b(?:{_REQUEST})")
_TRANSFER = re.compile(r"(?i)\b(?:download|upload|cache|fetch|blob)(?:ing|ed)?\b")
# An outside service at times answers 403 in an outage, so that alone is not among these.
_WRONG_INPUT = re.compile(
    r"(?i)\bE?40[0149]\b|not found|no such|not exist|no (?:\w+ )?match|(?:unable to|n[o']t) (?:find|locate)"
    r"|denied|permission|unauthori|authentic|credential|token|not (?:accessible|allowed|supported)"
    r"|invalid|mismatch"
    r"|conflict|already exists|lock.?file|incompatible|unsupported|require[sd]|missing|syntax|pars(?:e|ing)"
    r"|unknown|unexpected input|ERESOLVE|no files? |rejected"
)
_NOT_FOUND_STATUS = re.compile(r"(?<![\w./:-])E?404\b(?![./-]\w|\s?(?:m?s|[kMG]i?B)\b)")
_PUBLISHED = r"(?:version|package|distribution|artifact|gem|crate|release|image|manifest|repository)s?"
# How installers say that a registry has no such thing.
_NOT_PUBLISHED = re.compile(
    rf"(?i)\b(?:no (?:matching|such)|(?:could ?n[o']t|unable to) (?:find|locate)) (?:an?y? )?{_PUBLISHED}\b"
    rf"|\b{_PUBLISHED} (?:\S+ ){{0,3}}(?:not (?:be )?found|does not exist)|\bmanifest unknown"
    r"|not found in .{0,20}registry|no version of|(?:match any|failed to select a) version"
    r"|no installation candidate|unknown revision \S*\d"
    # These name an image with its tag, and a Java library with its group and version.
    r"|\S/\S+:[\w.-]+: not found|could not find [\w.-]+:[\w.-]+:\d"
)


def outage_in(step: FailedStep, lines: list[ScoredLine], lead: ScoredLine) -> Outage | None:
    """Return the outage that a failed step's lines show or suggest. `lead` is the line of its headline."""
    closing = _closing_lines(lines)
    if any(_is_own_failure(line, lines) for line in (lead, *closing)):
        of_outside = [line for line in closing if URL.search(line.text) and not _is_warning(line)]
        # A compiler may well quote the name of a network error.
        of_lead = [] if lead.kind is LineKind.DIAGNOSTIC else [lead]
        return _suspicion([*of_outside, *of_lead], "", is_fetching=False)
    if _was_refused(closing):
        # The tool went on from what it retried, and failed for another reason.
        closing = [line for line in closing if not (_is_warning(line) and _WILL_RETRY.search(line.text))]
    # An action's code is not the project's, so even a bare timeout in it may be a service's.
    may_be_fetching = step.only_fetches or bool(step.action) or _is_about_a_fetch([lead.row.text])
    return (
        _outage_of_runner(closing)
        or _outage_of_service(step, closing)
        or _suspicion([*closing, lead], step.script, is_fetching=may_be_fetching)
        or _unexplained_fetch(step, closing, lead)
    )


def says_download_is_missing(step: FailedStep, texts: list[str]) -> bool:
    """Return whether a step's last errors say that a registry or a server lacks what it asked for."""
    if any(map(_NOT_PUBLISHED.search, texts)):
        return True
    # A bare status may come from the project's own server, or from a check of its links.
    was_fetching = step.only_fetches or _is_about_a_fetch([*texts, step.script])
    return was_fetching and any(map(_NOT_FOUND_STATUS.search, texts))


def lost_runner(excerpt: Excerpt | None, messages: Sequence[str]) -> Outage | None:
    """Return what GitHub says of the runner, for a log that just stops or was never written.

    `messages` are those of the job's annotations that point to no file.
    """
    reason = next(filter(None, map(_runner_reason, messages)), None)
    if not reason and excerpt and excerpt.cut_short and any(text.startswith(_LOW_DISK) for text in messages):
        reason = _DISK_FULL
    return Outage(OutageKind.RUNNER, reason) if reason else None


def just_stops(excerpt: Excerpt) -> bool:
    """Return whether a log ends with no failure of its own."""
    if excerpt.signature or excerpt.tests.named or excerpt.tests.counted:
        return False
    return excerpt.cut_short or bool(_CANCELLED.match(excerpt.headline))


def _runner_reason(text: str) -> str | None:
    return next((reason for pattern, reason in _RUNNER if pattern.match(text)), None)


def _closing_lines(lines: Sequence[ScoredLine]) -> list[ScoredLine]:
    closing, count = [], 0
    for line in reversed(lines[-_MOST_LINES:]):
        if line.rule is not PASSED and line.row.marker is not Marker.COMMAND:
            closing.append(line)
        count += line.kind not in (LineKind.NOISE, LineKind.DETAIL)
        if count >= _CLOSING_LINES:
            break
    return closing[::-1]


def _is_warning(line: ScoredLine) -> bool:
    """Return whether the line tells of trouble that the tool went on from."""
    text = line.row.text
    is_marked = line.row.marker is Marker.WARNING or bool(re.match(r"(?i)\W*(?:\S+ ){0,2}warn|W: ", text))
    return (is_marked or bool(_WILL_RETRY.search(text))) and not _LAST_RETRY.search(text)


def _is_own_failure(line: ScoredLine, lines: list[ScoredLine]) -> bool:
    """Return whether a test, a compiler or a linter has found fault with the project."""
    if not line.score or not (line.is_code_diagnostic or line.kind is LineKind.TEST) or _is_warning(line):
        return False
    # Some tools report a failed download at the line that asked for it.
    words = _PATH_OR_URL.sub("", message_of(line, lines)).strip()
    words = _QUOTED.sub("", words)
    is_fetch = network_error_in(words) or _FOLLOW_UP.search(words) or URL.search(line.text)
    is_surely_a_test = bool(line.name) and line.rule.weight > STRONG + 1
    return is_surely_a_test or not is_fetch


def _outage_of_runner(closing: list[ScoredLine]) -> Outage | None:
    for position, line in enumerate(closing):
        if line.row.marker is Marker.ERROR and (reason := _runner_reason(line.row.text)):
            return Outage(OutageKind.RUNNER, reason)
        text = line.row.text
        is_full = _NO_SPACE.search(text) and not (_NOT_THE_DISK.search(text) or is_assertion(text))
        if is_full and not _is_warning(line) and all(map(_is_follow_up, closing[position + 1 :])):
            return Outage(OutageKind.RUNNER, _DISK_FULL)
    return None


def _outage_of_service(step: FailedStep, closing: list[ScoredLine]) -> Outage | None:
    """Return the outage if the step gave up on a temporary error from an outside service while fetching."""
    found = _clearest_error(closing)
    if found is None or step.tallies:
        return None
    position, error = found
    hosts = _hosts_near(closing, position) or hosts_in(step.script)
    around = closing[max(position - _LINES_OF_A_REPORT, 0) : position + _LINES_OF_A_REPORT]
    report = [line.row.text for line in around if line.kind is not LineKind.NOISE or URL.search(line.text)]
    was_fetching = step.only_fetches or (_is_about_a_fetch(report) and not error.is_asserted)
    # Where no host is named, it must be plain that what was asked for is a package or an action's.
    is_outside = (
        not any(map(is_own_host, hosts))
        if hosts
        else not step.script or _is_about_a_fetch([*report, step.script])
    )
    is_temporary = {
        Certainty.TEMPORARY: True,
        Certainty.MAY_BE_LASTING: bool(hosts) and all(map(is_github, hosts)),
        Certainty.VAGUE: any(map(URL.search, report)),
    }[error.certainty]
    if was_fetching and is_outside and is_temporary and _gave_up_at(position, closing, step):
        return Outage(OutageKind.SERVICE, describe(error, hosts), tuple(hosts))
    return None


def _clearest_error(closing: list[ScoredLine]) -> tuple[int, NetworkError] | None:
    """Return the last of the surest network errors that the step did not go on from, with its position."""
    has_run_out_of_retries = any(_LAST_RETRY.search(line.row.text) for line in closing)
    errors = [
        (position, error)
        for position, line in enumerate(closing)
        if (has_run_out_of_retries or not _is_warning(line)) and (error := network_error_in(line.row.text))
    ]
    return min(reversed(errors), key=lambda each: each[1].certainty.value, default=None)


def _gave_up_at(position: int, closing: list[ScoredLine], step: FailedStep) -> bool:
    """Return whether the error in this line ended the step, and no refusal or other failure did."""
    has_refusing_status = any(_REFUSING_STATUS.search(line.text) for line in closing if line.score)
    # A tool may look in several places, and say of each before the one that failed that it found nothing.
    if has_refusing_status or _was_refused(closing[position:]):
        return False
    after = closing[position + 1 :]
    return not any(map(_is_another_error, after)) if step.only_fetches else _only_follow_ups(after)


def _is_about_a_fetch(texts: list[str]) -> bool:
    if any(map(_LINK_CHECK.search, texts)):
        return False
    words = (" ".join((_PATH_OR_URL.sub("", text), *hosts_in(text))) for text in texts)
    return any(map(_FETCHING.search, words)) or any(map(_ADDRESS_OF_PACKAGE.search, texts))


def _was_refused(closing: list[ScoredLine]) -> bool:
    """Return whether a service gave an answer that a re-run would get again."""
    could_not_ask = any(
        _LAST_RETRY.search(line.text) and _NO_VERSIONS.search(following.text)
        for line, following in pairwise(closing)
    )
    errors = (line for line in closing if line.rule.weight >= _WEIGHT_OF_AN_ERROR and not _is_warning(line))
    texts = (URL.sub("", line.text) for line in errors)
    return any(_REFUSED.search(text) and not (could_not_ask and _NO_VERSIONS.search(text)) for text in texts)


def _hosts_near(closing: list[ScoredLine], position: int) -> list[str]:
    """Return the hosts of this line, or else of the nearest line of its report that names any."""
    before = reversed(closing[max(position - _LINES_OF_A_REPORT, 0) : position + 1])
    after = closing[position + 1 : position + _LINES_OF_A_REPORT]
    return next(filter(None, (hosts_in(line.row.text) for line in (*before, *after))), [])


def _is_follow_up(line: ScoredLine) -> bool:
    """Return whether a line only follows from the error before it."""
    if line.kind in (LineKind.NOISE, LineKind.SUMMARY, LineKind.DETAIL) or is_generic(line.text):
        return True
    continues_a_report = line.row.text.startswith("  ") and not line.rule.pattern
    if continues_a_report:
        return True
    text = URL.sub("", line.row.text).strip()
    return bool(
        _FOLLOW_UP.search(text)
        or network_error_in(text)
        or _NO_SPACE.search(text)
        or _NO_VERSIONS.search(text)
    )


def _only_follow_ups(lines: list[ScoredLine]) -> bool:
    """Return whether a step did nothing after an error but report it.

    An action may print anything once its command has failed, and then repeats that failure as its own.
    """
    ends_with_summary = bool(lines) and lines[-1].kind is LineKind.SUMMARY
    summaries = (position for position, line in enumerate(lines) if line.kind is LineKind.SUMMARY)
    stop = next(summaries) if ends_with_summary else len(lines)
    return all(map(_is_follow_up, lines[:stop])) and not any(map(_is_another_error, lines[stop:]))


def _is_another_error(line: ScoredLine) -> bool:
    return line.kind in ERROR_KINDS and line.rule.weight > STRONG and not _is_follow_up(line)


def _suspicion(lines: list[ScoredLine], script: str, *, is_fetching: bool) -> Outage | None:
    """Return the last sign of trouble with a service that may be outside the project."""
    for position, line in reversed(list(enumerate(lines))):
        error = network_error_in(line.row.text)
        if error is None:
            continue
        hosts = _hosts_near(lines, position) or hosts_in(script)
        outside = [host for host in hosts if not is_own_host(host)]
        is_clear = error.certainty is not Certainty.VAGUE and not error.is_asserted
        names_outside_host = outside and (is_clear or hosts_in(line.row.text))
        if names_outside_host or (not hosts and (is_clear or is_fetching)):
            return Outage(OutageKind.SUSPECTED, describe(error, outside), tuple(outside))
    return None


def _unexplained_fetch(step: FailedStep, closing: list[ScoredLine], lead: ScoredLine) -> Outage | None:
    """Return a suspicion if a request has failed, and nothing says that what it asked for was wrong."""
    last = closing[-_LINES_OF_A_REPORT:]
    errors = [line for line in (*closing, lead) if (line.score or line in last) and not _is_warning(line)]
    is_wrong = any(_WRONG_INPUT.search(URL.sub("", line.text)) for line in errors) or is_assertion(lead.text)
    # A tool that cannot reach its index warns, and then says that the package does not exist.
    warnings = [line for line in last if _is_warning(line)]
    for line in warnings if is_wrong else errors:
        hosts = [host for host in hosts_in(line.text) if not is_own_host(host)]
        if hosts and _FAILED_REQUEST.match(URL.sub("", line.text)):
            return Outage(OutageKind.SUSPECTED, f"a request to {hosts[0]} failed", tuple(hosts))
    if (step.only_fetches or _TRANSFER.search(lead.text)) and not is_wrong and not _is_another_error(lead):
        return Outage(OutageKind.SUSPECTED, "a download, an upload or a set-up failed")
    return None

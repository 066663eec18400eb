"""Recognises trouble with the network or a service in one line, and whose host it names."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache

from ciwatch.model.values import Value, replace


class Certainty(Enum):
    """How surely some words mean that a service failed for a while, surest first."""

    TEMPORARY = auto()
    # A misspelt host, a wrong port or a missing token gives the same.
    MAY_BE_LASTING = auto()
    # They are about the network only where something was being fetched.
    VAGUE = auto()


class NetworkError(Value):
    """What went wrong with a request, in words that follow the name of the service."""

    what: str
    certainty: Certainty
    # The line compares it with what a test expected.
    is_asserted: bool = False


_CODE = r"(50[0234]|52\d|530|429|408)(?!\d|\.\d|\s?m?s\b)"
_BEFORE_CODE = (
    r"\bHTTP(?:/[\d.]+|Error| status)?|status[ _]?code|\bstatus:|response(?: code| status)?|\berror(?: code)?"
    r"|\b(?:got|returned|received|responded with|success|too many)|FETCH_|\bcode E"
)
_AFTER_CODE = r"Internal Server|Server Error|Bad Gateway|Service [\w ]{0,12}Unavail|Gateway T|Too Many"
_STATUS = re.compile(rf"(?i)(?:{_BEFORE_CODE})[\s:=(\['\"]{{0,4}}{_CODE}|\b{_CODE}\W{{1,3}}(?:{_AFTER_CODE})")
_CODE_ALONE = re.compile(rf"(?<=[\s(\[]){_CODE}(?![\w:/-])")
URL = re.compile(r"\b[a-z]{2,8}://[^\s\]]+")
_WORDS = [
    (re.compile(pattern, re.IGNORECASE), NetworkError(what, certainty))
    for certainty, what, pattern in (
        (
            Certainty.TEMPORARY,
            "limited its rate",
            r"too ?many ?requests|rate.limit(?:ed| exceeded| reached|\b.*retry)",
        ),
        (
            Certainty.TEMPORARY,
            "was unavailable",
            r"service[\w ]{0,13}unavailable|bad gateway|gateway time-?out|internal server error"
            r"|temporary error|try again later|mirror sync in progress|hash sum mismatch"
            r"|(?:server|service)s? (?:is|are)(?: not|n't) (?:available|responding)",
        ),
        (
            Certainty.TEMPORARY,
            "dropped the connection",
            r"\bECONNRESET|connection ?(?:was |has been )?(?:reset|closed|aborted|broken|lost)|socket hang up"
            r"|forcibly closed|early EOF|unexpected disconnect|end hung up|RemoteDisconnected|IncompleteRead"
            r"|stream error|not closed cleanly|empty reply|transfer closed|other side closed|GOAWAY"
            r"|premature (?:end|close)|ended prematurely|SSL_ERROR_SYSCALL|handshake failure"
            r"|ERR_CONNECTION_RESET|socket error|curl:? (?:error |\()(?:18|35|52|56|92)\b",
        ),
        (
            Certainty.TEMPORARY,
            "timed out",
            r"\bE(?:SOCKET)?TIMEDOUT|timeout was reached|Client\.Timeout|_TIMED_OUT"
            r"|(?:connect(?:ion)?|open|read|socket|request|i/o|handshake|network|download)"
            r"[ _]?timed?[ -]?out|operation too slow"
            r"|connect\b.{0,120} after \d{5,} ms|curl:? (?:error |\()28\b",
        ),
        (
            Certainty.TEMPORARY,
            "could not be reached",
            r"EAI_AGAIN|temporary failure (?:in name resolution|resolving)|network is unreachable"
            r"|no route to host|E(?:NET|HOST)UNREACH|\bfetch failed"
            r"|network (?:error|failure)|server misbehaving",
        ),
        (
            Certainty.MAY_BE_LASTING,
            "could not be reached",
            r"\bENOTFOUND|resolve host|no such host|service not known|UnknownHost|NAME_NOT_RESOLVED"
            r"|ECONNREFUSED|connection refused|ConnectionError"
            r"|(?:could not|couldn't|failed to|unable to|cannot) connect",
        ),
        (Certainty.MAY_BE_LASTING, "had a bad certificate", r"certificate (?:has expired|verify failed)"),
        (Certainty.VAGUE, "timed out", r"timed out|(?<![\w/-])time-?out\b|deadline exceeded"),
        (Certainty.VAGUE, "dropped the connection", r"\bEOF\b|broken pipe|\bEPIPE\b"),
    )
]
# Each of the above holds one of these, which rules most lines out far sooner.
_HINT = re.compile(
    r"5[023]\d|429|408|conn|time|many|limit|serv|gateway|tempor|later|mirror|hash|socket|clos|eof|hung|stream"
    r"|read|reply|goaway|prematur|ssl|handshake|slow|curl|again|reach|route|fetch|network|found|host|resolv"
    r"|certif|deadline|pipe"
)
_ASSERTION = re.compile(r"(?i)assert|\bexpect(?:ed|s)?\b|\bwant(?:ed)?\b|mock|\bsimulat|\binjected\b")

_HOST = re.compile(
    r"\b[a-z]{2,8}://(?:[^\s/@]{1,200}@)?(\[[\w:]+\]|[\w.${}-]+)"
    r"|(?:host='|resolve host(?:name)?:? |ENOTFOUND |EAI_AGAIN |connect to host |lookup )([\w.-]+)"
    r"|\b(localhost|\d{1,3}(?:\.\d{1,3}){3}(?=[:'\" ]|$))|(::1):\d"
    r"|(?<![\w./-])([\w-]+(?:\.[\w-]+)+):(?:443|80)\b"
)
# The runner's own end of a connection, and its name server.
_OUR_END = re.compile(r"(?<![\d.])[\d.]+:\d+->|on [\d.]+:53\b")
# A private address, a name without a dot such as a service container's, a private name, or a variable.
_OWN_HOST = re.compile(
    r"(?:0|10|127|169\.254|192\.168|172\.(?:1[6-9]|2\d|3[01]))\.[\d.]+|[^.]+|.*\$.*"
    r"|.*\.(?:localhost|local|localdomain|internal|test|invalid|svc|lan)"
)
_GITHUB = re.compile(r"(?:(?:api|codeload)\.)?github\.com|[\w.-]+\.githubusercontent\.com")


@lru_cache(maxsize=8192)
def network_error_in(text: str) -> NetworkError | None:
    """Return the trouble that a line tells of, whoever's service it was."""
    if not _HINT.search(text.lower()):
        return None
    # Beside an address, a number such as 503 is a status whatever the words around it are.
    status = _STATUS.search(text) or (URL.search(text) and _CODE_ALONE.search(text))
    if status:
        error = NetworkError(f"answered {status[status.lastindex or 0]}", Certainty.TEMPORARY)
        return replace(error, is_asserted=is_assertion(text[: status.end()]))
    for pattern, error in _WORDS:
        if found := pattern.search(text):
            return replace(error, is_asserted=is_assertion(text[: found.start()]))
    return None


def hosts_in(text: str) -> list[str]:
    """Return the hosts that a line names, each once."""
    found = (match[match.lastindex or 0] for match in _HOST.finditer(_OUR_END.sub(" ", text)))
    return list(dict.fromkeys(host.rstrip(".").lower() for host in found))


def is_own_host(host: str) -> bool:
    """Return whether the host is the job's own machine, or on the project's private network."""
    return bool(_OWN_HOST.fullmatch(host))


def is_github(host: str) -> bool:
    return bool(_GITHUB.fullmatch(host))


def is_assertion(text: str) -> bool:
    return bool(_ASSERTION.search(text))


def describe(error: NetworkError, hosts: list[str]) -> str:
    """Return a clause such as "tools.example answered 503"."""
    service = "a service" if not hosts else "GitHub" if is_github(hosts[0]) else hosts[0]
    return f"{service} {error.what}"


def outside_trouble_in(texts: Sequence[str]) -> str:
    """Return what a test's report says of a service that may be outside the project, or nothing.

    An assertion about a status is about the project's own server, unless it names another.
    """
    errors = [(error, hosts_in(text)) for text in texts if (error := network_error_in(text))]
    for error, hosts in errors:
        if outside := [host for host in hosts if not is_own_host(host)]:
            return describe(error, outside)
    if any(hosts for _, hosts in errors):
        return ""
    clear = (error for error, _ in errors if error.certainty is not Certainty.VAGUE and not error.is_asserted)
    return next((describe(error, []) for error in clear), "")

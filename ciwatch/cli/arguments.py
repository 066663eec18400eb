"""Parses the command line into the options of one mode."""

import argparse
import math
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from ciwatch import __version__
from ciwatch.cli import options
from ciwatch.cli.streams import attach_stdin_to_terminal, can_write_unicode
from ciwatch.model.branches import DEFAULT_DAYS, MAX_DAYS
from ciwatch.model.errors import UsageError
from ciwatch.model.scope import Scope
from ciwatch.model.text import clean
from ciwatch.model.values import replace

_EPILOG = """\
examples:
  ciwatch                            the current branch's pull request, live
  ciwatch --inbox                    all your pull requests, and why each is red
  ciwatch --history                  who broke main, and which tests flake
  ciwatch 358                        a pull request of this repository
  ciwatch owner/repo#358 --plain     a report of any pull request
  ciwatch --next --wait              what to do next, and whose move that is
  ciwatch --wait --fail-fast         wait, and exit with the verdict
  ciwatch --wait --required          wait for the required checks alone
  ciwatch 358 --download 'wheel-*'   fetch artifacts, verified
  ciwatch --rerun flaky --wait       re-run flakes and outages, and wait
  ciwatch --grep 'is deprecated'     search the logs of all finished jobs
  ciwatch --log job.log              find the cause in a saved log
  ciwatch --demo                     a simulated GitHub: no network, no token

exit codes of a report:
  0 passed   1 failed or cancelled   8 pending or blocked
  with --next: 0 merge or merged   1 another step   8 wait
  2 could not tell   4 a token is needed or was refused   130 interrupted
"""


class _Parser(argparse.ArgumentParser):
    """Raises UsageError where argparse would print its usage and exit."""

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see ciwatch --help.")


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds")


def _days(text: str) -> int:
    with suppress(ValueError):
        if 1 <= int(text) <= MAX_DAYS:
            return int(text)
    raise argparse.ArgumentTypeError(f"give a whole number of days from 1 to {MAX_DAYS}, not {text!r}")


def _glob(text: str) -> str:
    if not clean(text).strip():
        raise argparse.ArgumentTypeError("it is empty")
    return clean(text).strip()


def _text(text: str) -> str:
    if not text or "\n" in text:
        raise argparse.ArgumentTypeError("give one line of text to look for")
    return text


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="ciwatch",
        usage="ciwatch [TARGET] [options]",
        description="Watch GitHub Actions: a live screen on a terminal, otherwise a report.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        # An abbreviation that works today would break when an option is added.
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"ciwatch {__version__}")
    add = parser.add_argument_group("what to watch").add_argument
    add(
        "target",
        nargs="?",
        metavar="TARGET",
        help="123, owner/repo#123, a GitHub URL, [OWNER:]BRANCH, a tag or a SHA",
    )
    add("-R", "--repo", metavar="[HOST/]OWNER/REPO", help="the repository, if not this checkout's")
    add(
        "--inbox",
        action="store_true",
        help="your pull requests and reviews; with -R, a repository's pull requests",
    )
    add("--search", type=_text, metavar="QUERY", help="with --inbox: those that a GitHub search finds")
    add(
        "--history",
        nargs="?",
        const="",
        metavar="BRANCH",
        help="who broke a branch and what flakes; the default branch unless given",
    )
    add("--days", type=_days, metavar="N", help=f"with --history: how far back (default: {DEFAULT_DAYS})")
    add("--run", type=int, metavar="ID", help="one workflow run")
    add("--branch", metavar="NAME", help="a branch itself, and not its pull request")
    add("--log", metavar="FILE", help="a saved log, a run's log zip or a test report (- for stdin)")
    add("--against", metavar="GREEN_FILE", help="with --log: a passing log of the same job, to compare with")
    add(
        "--demo",
        nargs="?",
        const="",
        metavar="SCENE",
        help="a simulated GitHub; --demo list names the scenes",
    )
    add = parser.add_argument_group("which checks count").add_argument
    add("--required", action="store_true", help="only those that the base branch requires")
    for name, text in (("only", "only those"), ("ignore", "not those")):
        add(
            f"--{name}",
            action="append",
            default=[],
            type=_glob,
            metavar="GLOB",
            help=f'{text} whose job, workflow or "WORKFLOW / JOB" matches; may be repeated',
        )
    reports = parser.add_argument_group("reports")
    formats = reports.add_mutually_exclusive_group()
    for name, text in (("plain", "as text"), ("json", "as JSON"), ("markdown", "to paste into a review")):
        formats.add_argument(
            f"--{name}", action="store_const", const=name, dest="format", help=f"report {text}"
        )
    add = reports.add_argument
    add("--next", action="store_true", help="report only the next step, and the causes behind it")
    add("--wait", action="store_true", help="report when the checks have ended")
    add("--fail-fast", action="store_true", help="with --wait: report at the first failure")
    add("--timeout", type=_seconds, metavar="S", help="with --wait: report after S seconds at the latest")
    add("--download", metavar="GLOB", help="fetch the artifacts whose names match")
    add("--save-logs", action="store_true", help="write the failed jobs' logs, one plain-text file each")
    add(
        "--grep",
        type=_text,
        metavar="TEXT",
        help="print the lines of the finished jobs' logs that contain it",
    )
    add("--rerun", choices=("failed", "flaky"), help="re-run those jobs without asking, then report")
    add("--dir", type=Path, default=Path(), help="where artifacts and logs are saved (default: here)")
    add = parser.add_argument_group("display, polling and cache").add_argument
    add("--theme", metavar="NAME", help="any Textual theme (or set TEXTUAL_THEME)")
    add("--ascii", action="store_true", help="draw with ASCII only")
    add("--no-notify", action="store_true", help="no bell and no notifications")
    add("--read-only", action="store_true", help="change nothing on GitHub")
    add("--interval", type=_seconds, metavar="S", help="the shortest pause between polls")
    add("--no-cache", action="store_true", help="neither read nor write the cache on disk")
    add("--clear-cache", action="store_true", help="delete the cache, and exit if that is all")
    add("--debug", action="store_true", help="log each request, without secrets")
    return parser


# Each row has an option, the options that it excludes, and the message if they are given together.
_CONFLICTS = (
    (
        "log",
        "target repo run branch demo wait download",
        "--log reads a file, so it takes no target, --demo, --wait or --download",
    ),
    ("log", "required only ignore", "--log reads a file, so it takes no --required, --only or --ignore"),
    ("demo", "target repo run branch", "--demo takes a scene and no target"),
    ("download", "format", "--download saves files and makes no report, so leave out --{format}"),
    (
        "inbox",
        "target run branch wait rerun save_logs download log",
        "--inbox lists pull requests, so it takes no target and nothing that is about one",
    ),
    (
        "grep",
        "format inbox save_logs rerun download log",
        "--grep prints matches, so it goes with no report, file, download or re-run",
    ),
    (
        "history",
        "inbox run branch log required wait rerun grep download save_logs",
        "--history goes only with -R, --days, --only, --ignore and a report's format",
    ),
    (
        "next",
        "inbox history log grep download",
        "--next reports on one target, so it goes with no other mode",
    ),
    ("log", "save_logs rerun", "--log reads a file, so it takes no --save-logs or --rerun"),
    ("rerun", "read_only", "--rerun changes something on GitHub, which --read-only forbids"),
    ("rerun", "download", "--rerun makes a report, so it does not go with --download"),
)
_WITHOUT_A_SCREEN = {"grep", "next", "format", "wait", "download", "save_logs", "rerun"}


def parse_arguments(argv: Sequence[str] | None) -> options.Command:
    """Return the command that the arguments give, or raise UsageError."""
    parser = _parser()
    args = parser.parse_args(argv)
    given = {name for name, value in vars(args).items() if value != parser.get_default(name)}
    if given & {"fail_fast", "timeout"} and not args.wait:
        parser.error("--fail-fast and --timeout go with --wait")
    for name, excluded, message in _CONFLICTS:
        if name in given and given.intersection(excluded.split()):
            parser.error(message.format(format=args.format))
    if "days" in given and "history" not in given:
        parser.error("--days goes with --history")
    if "search" in given and "inbox" not in given:
        parser.error("--search goes with --inbox")
    if "against" in given and "log" not in given:
        parser.error("--against goes with --log")
    mode = replace(_mode(args, given), only_ascii=args.ascii or not can_write_unicode())
    return options.Command(mode, clear_cache=args.clear_cache and args.demo is None, debug=args.debug)


def _mode(args: argparse.Namespace, given: set[str]) -> options.Mode:
    if args.demo == "list":
        return options.ListScenesMode()
    if given == {"clear_cache"}:
        return options.ClearCacheMode()
    has_screen = sys.stdout.isatty() and os.environ.get("TERM") != "dumb" and not given & _WITHOUT_A_SCREEN
    display = options.Display(args.theme, not args.no_notify, args.dir) if has_screen else None
    if args.log is not None:
        return options.SavedLogMode(args.log, args.against, args.format or "plain", display)
    source = options.Source(
        args.target,
        args.repo,
        args.run,
        args.branch,
        args.inbox,
        clean(args.search or "").strip(),
        args.history,
        args.days or DEFAULT_DAYS,
        args.demo,
        Scope(args.required, tuple(args.only), tuple(args.ignore)),
        args.interval,
        args.read_only,
        use_cache=not args.no_cache and args.demo is None,
    )
    if display and attach_stdin_to_terminal():
        return options.ScreenMode(source, display)
    return _mode_without_screen(args, source)


def _mode_without_screen(args: argparse.Namespace, source: options.Source) -> options.Mode:
    wait = options.Wait(args.fail_fast, args.timeout) if args.wait else None
    if args.inbox:
        return options.InboxReportMode(source, args.format or "plain")
    if args.history is not None:
        return options.HistoryReportMode(source, args.format or "plain")
    if args.grep is not None:
        return options.GrepMode(source, wait, args.grep)
    if args.download is not None or (args.save_logs and not (args.format or args.rerun or args.next)):
        return options.DownloadMode(source, wait, args.download, args.save_logs, args.dir)
    logs_folder = args.dir if args.save_logs else None
    return options.ReportMode(source, args.format or "plain", wait, args.rerun, logs_folder, args.next)

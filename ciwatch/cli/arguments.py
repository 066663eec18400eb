"""The command line."""

import argparse
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from ciwatch import __version__
from ciwatch.model.errors import UsageError
from ciwatch.model.scope import OwnJob, Scope
from ciwatch.model.text import clean

_EPILOG = """\
examples:
  ciwatch                            the current branch's pull request, live
  ciwatch --inbox                    all your pull requests, and why each is red
  ciwatch 358                        a pull request of this repository
  ciwatch owner/repo#358 --plain     a report of any pull request
  ciwatch --wait --fail-fast         wait, and exit with the verdict
  ciwatch --wait --required          wait for the required checks alone
  ciwatch 358 --download 'wheel-*'   fetch artifacts, verified
  ciwatch --rerun flaky --wait       re-run flakes and outages, and wait
  ciwatch --grep 'is deprecated'     search the logs of all finished jobs
  ciwatch --log job.log              find the cause in a saved log
  ciwatch --demo                     a simulated GitHub: no network, no token

exit codes of a report:
  0 passed   1 failed or cancelled   8 pending or blocked
  2 could not tell   4 a token is needed or was refused   130 interrupted
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see ciwatch --help.")


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds")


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
    add("--inbox", action="store_true", help="your pull requests and those awaiting you; with -R, all of its")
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
    add("--wait", action="store_true", help="report when the checks have ended")
    add("--fail-fast", action="store_true", help="with --wait: report at the first failure")
    add("--timeout", type=_seconds, metavar="S", help="with --wait: report after S seconds at the latest")
    add("--download", metavar="GLOB", help="fetch the artifacts whose names match")
    add("--save-logs", action="store_true", help="write the failed jobs' logs, one plain-text file each")
    add("--grep", type=_text, metavar="TEXT", help="print the lines of the finished jobs' logs that hold it")
    add("--rerun", choices=("failed", "flaky"), help="re-run those jobs without asking, then report")
    add("--dir", type=Path, default=Path(), help="where artifacts and logs are saved (default: here)")
    add = parser.add_argument_group("screen and pace").add_argument
    add("--theme", metavar="NAME", help="any Textual theme (or set TEXTUAL_THEME)")
    add("--ascii", action="store_true", help="draw with ASCII only")
    add("--no-notify", action="store_true", help="no bell and no notifications")
    add("--read-only", action="store_true", help="no re-run, cancel or approve")
    add("--interval", type=_seconds, metavar="S", help="the shortest pause between polls")
    add("--no-cache", action="store_true", help="neither read nor write the cache on disk")
    add("--clear-cache", action="store_true", help="delete the cache, and exit if that is all")
    add("--debug", action="store_true", help="log each request, without secrets")
    return parser


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _parser()
    args = parser.parse_args(argv)
    names_a_target = any(value is not None for value in (args.target, args.repo, args.run, args.branch))
    if (args.fail_fast or args.timeout is not None) and not args.wait:
        parser.error("--fail-fast and --timeout go with --wait")
    if args.log is not None and (names_a_target or args.demo is not None or args.wait or args.download):
        parser.error("--log reads a file, so it takes no target, --demo, --wait or --download")
    if args.log is not None and (args.required or args.only or args.ignore):
        parser.error("--log reads a file, so it takes no --required, --only or --ignore")
    if args.demo is not None and names_a_target:
        parser.error("--demo takes a scene and no target")
    if args.download is not None and args.format:
        parser.error(f"--download saves files and makes no report, so leave out --{args.format}")
    is_about_one = (
        args.wait or args.rerun or args.save_logs or args.download is not None or args.log is not None
    )
    if args.inbox and (
        is_about_one or any(each is not None for each in (args.target, args.run, args.branch))
    ):
        parser.error("--inbox lists pull requests, so it takes no target and nothing that is about one")
    if args.grep is not None and (
        args.format
        or args.inbox
        or args.save_logs
        or args.rerun
        or args.download is not None
        or args.log is not None
    ):
        parser.error("--grep prints matches, so it goes with no report, file, download or re-run")
    args.only_clears = args.clear_cache and vars(args) == vars(parser.parse_args(["--clear-cache"]))
    if args.against is not None and args.log is None:
        parser.error("--against goes with --log")
    if args.log is not None and (args.save_logs or args.rerun):
        parser.error("--log reads a file, so it takes no --save-logs or --rerun")
    if args.rerun and args.read_only:
        parser.error("--rerun changes something on GitHub, which --read-only forbids")
    if args.rerun and args.download is not None:
        parser.error("--rerun makes a report, so it does not go with --download")
    return args


def scope_of(args: argparse.Namespace, env: Mapping[str, str], *, is_report: bool) -> Scope:
    run_id = env.get("GITHUB_RUN_ID", "")
    is_inside = is_report and run_id.isascii() and run_id.isdigit()
    own_job = (
        OwnJob(int(run_id), env.get("GITHUB_JOB", ""), env.get("RUNNER_NAME", "")) if is_inside else None
    )
    return Scope(args.required, tuple(args.only), tuple(args.ignore), own_job)

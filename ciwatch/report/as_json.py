"""The report for scripts. Fields may be added; none is ever removed or changed in meaning."""

import json
from itertools import accumulate
from typing import Any

from ciwatch.blame.judgement import OnBase
from ciwatch.blame.reasons import Blame
from ciwatch.checks.groups import JobGroup, JobView, run_state
from ciwatch.checks.timing import job_seconds, totals
from ciwatch.diagnose.finding import Finding
from ciwatch.diagnose.saved import SavedFile
from ciwatch.history.of_causes import breakages_of, history_of
from ciwatch.model.changes import Change
from ciwatch.model.failed_tests import FailedTest
from ciwatch.model.requests import ArtifactsOf
from ciwatch.model.runs import Origin, Run
from ciwatch.model.state import State
from ciwatch.triage.annotations import merge_annotations
from ciwatch.triage.blockers import blockers, unjudged_rules
from ciwatch.triage.board import Board
from ciwatch.triage.broken_tests import blame_of, broken_tests
from ciwatch.triage.causes import Cause
from ciwatch.triage.forecast import slowness, typical_duration
from ciwatch.triage.merging import MergeState
from ciwatch.triage.next_step import CHECKING, causes_behind_step, next_step
from ciwatch.triage.pushes import SincePush
from ciwatch.watch.inbox import Inbox
from ciwatch.wording import failures
from ciwatch.wording.blame import evidence_links, evidence_sentences
from ciwatch.wording.inbox import InboxLine, lines_of
from ciwatch.wording.merging import obstacle_text, queue_failure
from ciwatch.wording.next_step import CHECKING_TEXT, step_command, step_text
from ciwatch.wording.summary import notices
from ciwatch.wording.unstarted import why_not_started

SCHEMA = 1
# These keep the JSON of `--next` small.
_BYTES_FOR_A_CAUSE = 3900
_BYTES_FOR_A_LIST = {
    "jobs": 40,
    "excerpt": 900,
    "evidence": 300,
    "evidence_urls": 100,
    "history": 150,
    "changes": 150,
}
_LONGEST_COMMAND = 400
_Object = dict[str, Any]


def json_report(board: Board, now: float) -> str:
    snapshot, subject = board.snapshot, board.snapshot.subject
    checks = [
        each for each in board.job_views() if each.run is None and each.job.origin is not Origin.PLACEHOLDER
    ]
    report = {
        "schema": SCHEMA,
        "repository": subject.repository.full_name,
        "pull_request": subject.pull.number if subject.pull else None,
        "sha": subject.sha,
        "author": subject.pull.author if subject.pull else None,
        "base_branch": subject.pull.base_branch if subject.pull else None,
        "verdict": board.verdict,
        "next": _next(board, now),
        "unreadable": list(snapshot.unreadable),
        "failing": sorted(snapshot.failing),
        "scope": _scope(board),
        "blocked_on": [
            {
                "kind": each.kind,
                "name": each.name,
                "url": each.url or None,
                "environment": each.environment or None,
                "reviewers": list(each.reviewers),
            }
            for each in blockers(board)
        ],
        "required_checks_apply": subject.rules_branch is not None,
        "unjudged_rules": unjudged_rules(board),
        "notices": [text for text, _ in notices(board, now)],
        "runs": [_run(group, run, board, now) for group in board.deciding for run in group.runs],
        "checks": [
            *(_check(each.job.id, each.job.name, each.state, each.job.url, each.required) for each in checks),
            *(
                _check(None, name, State.EXPECTED, "", True) | {"why": why_not_started(name, board)}
                for name in board.unreported
            ),
        ],
        "annotations": [
            {
                "level": each.annotation.level,
                "message": each.annotation.message,
                "path": each.annotation.path,
                "line": each.annotation.line,
                "count": each.count,
                "jobs": _ids(each.job_views),
            }
            for each in merge_annotations(board)
        ],
        "causes": [_cause(cause, board) for cause in board.causes],
        "tests": [_test(each.test, each.job_views, each.blame) for each in board.tests],
        "merge": _merge(board),
        "since_last_push": _since_last_push(board.since_last_push) if board.since_last_push else None,
    }
    return dump_json(report)


def json_next(board: Board, now: float) -> str:
    """Return the next step and the causes behind it, with long lists cut short."""
    subject, causes = board.snapshot.subject, causes_behind_step(board)
    tests = broken_tests(causes)
    report: _Object = {
        "schema": SCHEMA,
        "repository": subject.repository.full_name,
        "pull_request": subject.pull.number if subject.pull else None,
        "sha": subject.sha,
        "verdict": board.verdict,
        "next": _next(board, now),
        "causes": [_cut_short(_cause(cause, board)) for cause in causes],
        "tests": [],
    }
    for each in tests:
        tests_so_far = [*report["tests"], _cut_short(_test(each.test, each.job_views, each.blame))]
        if len(dump_json(report | {"tests": tests_so_far}, indent=None)) > _BYTES_FOR_A_CAUSE * len(causes):
            break
        report["tests"] = tests_so_far
    return dump_json(report, indent=None)


def _cut_short(item: _Object) -> _Object:
    """Return a cause or a test with only the start of each list, and without a long command."""
    cut = item | {"job_count": len(item["jobs"])}
    for name, room in _BYTES_FOR_A_LIST.items():
        if name in item:
            sizes = accumulate(len(json.dumps(each)) for each in item[name])
            cut[name] = item[name][: max(1, sum(size <= room for size in sizes))]
    # A part of a command would run other tests than those that failed.
    return cut | {
        name: None for name in ("command", "reproduce") if len(item.get(name) or "") > _LONGEST_COMMAND
    }


def _next(board: Board | None, now: float) -> _Object:
    step = next_step(board) if board else CHECKING
    return {
        "action": step.action,
        "who": step.who,
        "text": step_text(board, now) if board else CHECKING_TEXT,
        "command": step_command(board) if board else None,
    }


def json_saved(saved: SavedFile) -> str:
    causes = []
    tests: dict[tuple[str, str], _Object] = {}
    for finding, jobs in saved.causes:
        names = [job.name for job in jobs if job.name]
        causes.append(_cause_fields(finding, jobs[0].changes) | {"job_names": names})
        for test in finding.tests.tests:
            known = tests.setdefault(
                (test.name, test.outcome), _test(test, (), blame_of(test, None)) | {"job_names": []}
            )
            known["job_names"] += names
    return dump_json({"schema": SCHEMA, "causes": causes, "tests": list(tests.values())})


def json_inbox(inbox: Inbox) -> str:
    def pull_request(line: InboxLine) -> _Object:
        entry, pull = line.entry, line.entry.listed.facts.pull
        return {
            "repository": pull.base_repository,
            "pull_request": pull.number,
            "title": pull.title,
            "url": pull.url,
            "role": entry.listed.role,
            "sha": pull.sha,
            "author": pull.author,
            "base_branch": pull.base_branch,
            "verdict": entry.verdict,
            "next": _next(entry.board, inbox.session.now()),
            "merge": _merge(entry.board) if entry.board else {"state": MergeState.UNKNOWN, "reasons": []},
            "causes": [_cause(cause, entry.board) for cause in entry.board.causes] if entry.board else [],
            "needs_you": line.needs_you,
            "error": entry.error or None,
        }

    pulls = [pull_request(line) for line in lines_of(inbox)]
    return dump_json({"schema": SCHEMA, "pull_requests": pulls, "notices": list(inbox.notices)})


def dump_json(report: _Object, indent: int | None = 2) -> str:
    # An Actions runner obeys "##[" anywhere in a line. The escape hides it and leaves the value as it is.
    return json.dumps(report, indent=indent).replace("##[", "##\\u005b")


def _merge(board: Board) -> _Object | None:
    if board.merging is None:
        return None
    failure = queue_failure(board)
    return {
        "state": board.merging.state,
        "reasons": [
            *(obstacle_text(each, board) for each in board.merging.obstacles),
            *([failure] if failure else []),
        ],
    }


def _test(test: FailedTest, job_views: tuple[JobView, ...], blame: Blame) -> _Object:
    return {
        "name": test.name,
        "outcome": test.outcome,
        "message": test.message,
        "path": test.path,
        "line": test.line,
        "jobs": _ids(job_views),
        "blame": blame,
        "reproduce": failures.command_of([test]),
    }


def _since_last_push(since: SincePush) -> _Object:
    lists = {"fixed": since.fixed, "still_failing": since.still_failing, "newly_failing": since.newly_failing}
    return {
        "sha": since.sha,
        **{name: list(map(failures.job_label, job_views)) for name, job_views in lists.items()},
        "tests_fixed": list(since.tests_fixed),
        "tests_new": list(since.tests_new),
    }


def _scope(board: Board) -> _Object:
    scope, scoped = board.snapshot.scope, board.scoped
    return {
        "required": scope.required,
        "only": list(scope.only),
        "ignore": list(scope.ignore),
        "own_job": scoped.own_job.job.id if scoped.own_job else None,
        "left_out": len(scoped.left_out),
    }


def _ids(job_views: tuple[JobView, ...]) -> list[int]:
    return [each.job.id for each in job_views if each.job.origin is not Origin.PLACEHOLDER]


def _run(group: JobGroup, run: Run, board: Board, now: float) -> _Object:
    job_views = [
        each for each in group.job_views if each.run is run and each.job.origin is not Origin.PLACEHOLDER
    ]
    own = {group.positions[each.key] for each in job_views}
    families = [kept for family in group.families if len((kept := family.among(own)).members) > 1]
    return {
        "id": run.id,
        "workflow": run.workflow,
        "event": run.event,
        "attempt": run.attempt,
        "state": run_state(run),
        "url": run.url,
        "run_seconds": int(totals([run], board.fetched, now).job),
        "jobs": [_job(each, board, now) for each in job_views],
        "matrices": [
            {
                "title": family.title,
                "axes": [{"name": axis.name, "values": list(axis.values)} for axis in family.axes],
                "jobs": [group.job_views[member.index].job.id for member in family.members],
            }
            for family in families
        ],
        "artifacts": [
            {"name": each.name, "bytes": each.size, "digest": each.digest, "expired": each.expired}
            for each in board.fetched.value(ArtifactsOf(run.id)) or ()
        ],
    }


def _job(job_view: JobView, board: Board, now: float) -> _Object:
    seconds, usual = job_seconds(job_view.job, now), typical_duration(job_view, board.fetched)
    slow = slowness(job_view, board.fetched, now)
    return {
        "id": job_view.job.id,
        "name": job_view.job.name,
        "state": job_view.state,
        "seconds": None if seconds is None else int(seconds),
        "url": job_view.job.url,
        "passed_on_retry": job_view.passed_on_retry,
        "allowed_to_fail": job_view.allowed_to_fail,
        "required": job_view.required,
        "usual_seconds": round(usual.seconds) if usual else None,
        "slow": slow is not None,
        "slow_step": slow.step[0] if slow and slow.step else None,
    }


def _check(check_id: int | None, name: str, state: State, url: str, required: bool | None) -> _Object:
    return {
        "id": check_id,
        "name": name,
        "state": state,
        "url": url or None,
        "required": required,
        "why": None,
    }


def _cause(cause: Cause, board: Board) -> _Object:
    return _cause_fields(cause.finding, failures.changes_of(cause)) | {
        "jobs": _ids(cause.job_views),
        "pattern": cause.pattern,
        "base": cause.judgement.base,
        "consequence": cause.consequence,
        "blame": cause.blame,
        "evidence": evidence_sentences(cause, board.snapshot),
        "evidence_urls": list(evidence_links(cause)),
        "in_diff": cause.judgement.in_diff,
        "red_since": _red_since(cause, board),
        "history": [
            {"sha": each.run.sha, "state": each.job.state, "url": each.job.url or each.run.url}
            for each in cause.history
        ],
    }


def _red_since(cause: Cause, board: Board) -> _Object | None:
    result, breakages = history_of(cause, board.snapshot), breakages_of(cause, board.snapshot)
    if not (result and result.value and breakages and breakages[0].first_bad):
        return None
    commit = result.value.records.commits[breakages[0].first_bad.run.sha]
    return {"sha": commit.sha, "pull_request": commit.pull.number if commit.pull else None}


def _cause_fields(finding: Finding, changes: tuple[Change, ...]) -> _Object:
    place = finding.locations[0] if finding.locations else None
    return {
        "kind": finding.kind,
        "headline": finding.headline,
        "excerpt": list(finding.lines),
        "jobs": [],
        "pattern": None,
        "base": OnBase.UNKNOWN,
        "consequence": False,
        "blame": Blame.UNKNOWN,
        "evidence": [],
        "evidence_urls": [],
        "in_diff": None,
        "red_since": None,
        "history": [],
        "step": finding.step or None,
        "command": failures.reproduction(finding),
        "path": place and place.path,
        "line": place and place.line,
        "tests_failed": finding.tests.runner_count,
        "tests_unnamed": None if finding.tests.counted is None else finding.tests.unnamed,
        "changes": [{"what": each.what, "was": each.was, "now": each.now} for each in changes],
    }

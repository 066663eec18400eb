"""The report for scripts. Fields may be added; none is ever removed or changed in meaning."""

import json
from typing import Any

from ciwatch.insight.annotations import merge_annotations
from ciwatch.insight.base import OnBase
from ciwatch.insight.blockers import blockers, unjudged_rules
from ciwatch.insight.board import Board
from ciwatch.insight.causes import Cause
from ciwatch.insight.endings import Kind, read_ending
from ciwatch.insight.groups import Cell, Group, run_state
from ciwatch.insight.timing import job_seconds, totals
from ciwatch.model.excerpt import Excerpt
from ciwatch.model.runs import Annotation, Origin, Run
from ciwatch.model.state import State
from ciwatch.model.topics import ARTIFACTS
from ciwatch.present.summary import notices

SCHEMA = 1
_Object = dict[str, Any]


def json_report(board: Board, now: float) -> str:
    snapshot, subject = board.snapshot, board.snapshot.subject
    checks = [
        cell for cell in board.cells() if cell.run is None and cell.job.origin is not Origin.PLACEHOLDER
    ]
    report = {
        "schema": SCHEMA,
        "repository": subject.repository.full_name,
        "pull_request": subject.pull.number if subject.pull else None,
        "sha": subject.sha,
        "verdict": board.verdict,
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
        "required_checks_apply": subject.ruling_branch is not None,
        "unjudged_rules": unjudged_rules(board),
        "notices": [text for text, _ in notices(board, now)],
        "runs": [_run(group, run, board, now) for group in board.deciding for run in group.runs],
        "checks": [
            *(_check(cell.job.id, cell.job.name, cell.state, cell.job.url, cell.required) for cell in checks),
            *(_check(None, name, State.EXPECTED, "", True) for name in board.unreported),
        ],
        "annotations": [
            {
                "level": each.annotation.level,
                "message": each.annotation.message,
                "path": each.annotation.path,
                "line": each.annotation.line,
                "count": each.count,
                "jobs": _ids(each.cells),
            }
            for each in merge_annotations(board)
        ],
        "causes": [_cause(cause) for cause in board.causes],
    }
    return json.dumps(report, indent=2)


def json_excerpt(excerpt: Excerpt | None) -> str:
    causes = []
    if excerpt:
        ending = read_ending((Annotation("failure", excerpt.headline),))
        kind = ending.kind if ending else Kind.ERROR
        causes.append(_cause_fields(kind, excerpt.headline, excerpt.lines))
    return json.dumps({"schema": SCHEMA, "causes": causes}, indent=2)


def _scope(board: Board) -> _Object:
    scope, narrowed = board.snapshot.scope, board.narrowed
    return {
        "required": scope.required,
        "only": list(scope.only),
        "ignore": list(scope.ignore),
        "own_job": narrowed.own_job.job.id if narrowed.own_job else None,
        "left_out": len(narrowed.left_out),
    }


def _ids(cells: tuple[Cell, ...]) -> list[int]:
    return [cell.job.id for cell in cells if cell.job.origin is not Origin.PLACEHOLDER]


def _run(group: Group, run: Run, board: Board, now: float) -> _Object:
    cells = [cell for cell in group.cells if cell.run is run and cell.job.origin is not Origin.PLACEHOLDER]
    own = {group.positions[cell.key] for cell in cells}
    families = [kept for family in group.families if len((kept := family.among(own)).members) > 1]
    return {
        "id": run.id,
        "workflow": run.workflow,
        "event": run.event,
        "attempt": run.attempt,
        "state": run_state(run),
        "url": run.url,
        "run_seconds": int(totals([run], board.details, now).job),
        "jobs": [_job(cell, now) for cell in cells],
        "matrices": [
            {
                "title": family.title,
                "axes": [{"name": axis.name, "values": list(axis.values)} for axis in family.axes],
                "jobs": [group.cells[member.index].job.id for member in family.members],
            }
            for family in families
        ],
        "artifacts": [
            {"name": each.name, "bytes": each.size, "digest": each.digest, "expired": each.expired}
            for each in board.details.found(ARTIFACTS, run.id) or ()
        ],
    }


def _job(cell: Cell, now: float) -> _Object:
    seconds = job_seconds(cell.job, now)
    return {
        "id": cell.job.id,
        "name": cell.job.name,
        "state": cell.state,
        "seconds": None if seconds is None else int(seconds),
        "url": cell.job.url,
        "passed_on_retry": cell.passed_on_retry,
        "allowed_to_fail": cell.allowed_to_fail,
        "required": cell.required,
    }


def _check(check_id: int | None, name: str, state: State, url: str, required: bool | None) -> _Object:
    return {"id": check_id, "name": name, "state": state, "url": url or None, "required": required}


def _cause(cause: Cause) -> _Object:
    finding = cause.finding
    return _cause_fields(finding.kind, finding.headline, finding.lines) | {
        "jobs": _ids(cause.cells),
        "pattern": cause.pattern,
        "base": cause.base.result,
        "consequence": cause.consequence,
    }


def _cause_fields(kind: Kind, headline: str, lines: tuple[str, ...]) -> _Object:
    return {
        "kind": kind,
        "headline": headline,
        "excerpt": list(lines),
        "jobs": [],
        "pattern": None,
        "base": OnBase.UNKNOWN,
        "consequence": False,
    }

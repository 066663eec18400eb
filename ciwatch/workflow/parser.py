"""Reads triggers, names, `needs` and matrices from a workflow file, which anyone may have written."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

from ciwatch.model.errors import UsageError
from ciwatch.model.text import clean
from ciwatch.model.values import replace
from ciwatch.workflow.definitions import JobDefinition, WorkflowFile
from ciwatch.workflow.expansion import Budget, expand
from ciwatch.workflow.expressions import UndecidedError, Value, as_text, number_in
from ciwatch.workflow.triggers import FILTERS, Trigger

_TRUE_AFTER_A_FAILURE = ("always()", "!cancelled()", "success()||failure()", "failure()||success()")
_MAX_ALIASES = 100
_MAX_DEPTH = 30
_MAX_JOBS = 500
_MAX_VALUES = 256
_MAX_KEYS = 30
_LONGEST_NAME = 300
_KEYWORDS: dict[str, Value] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}


def parse_workflow(content: bytes) -> tuple[JobDefinition, ...]:
    """Return the jobs that a workflow file defines. Raise `UsageError` if it is invalid or too large."""
    return parse_workflow_file("", content).jobs


def parse_workflow_file(path: str, content: bytes) -> WorkflowFile:
    """Return a workflow file's triggers and jobs. Raise `UsageError` if it is invalid or too large."""
    import yaml

    try:
        document = _build(yaml.parse(content, getattr(yaml, "CBaseLoader", yaml.BaseLoader)))
    except (yaml.YAMLError, KeyError):
        raise UsageError("The workflow file is not valid YAML.") from None
    jobs = _mapping(_mapping(document).get("jobs"))
    if len(jobs) > _MAX_JOBS:
        raise UsageError("The workflow file has too many jobs.")
    budget, mentions_drafts = Budget(), b"draft" in content.lower()
    definitions = [
        _definition(clean(key[:_LONGEST_NAME]), _mapping(job), budget, mentions_drafts)
        for key, job in jobs.items()
    ]
    # GitHub ignores case in `needs`.
    keys = {each.key.casefold(): each.key for each in definitions}
    definitions = [
        replace(each, needs=tuple(keys.get(need.casefold(), need) for need in each.needs))
        for each in definitions
    ]
    return WorkflowFile(path, _triggers(_mapping(document).get("on")), tuple(definitions))


def _triggers(events: Value) -> tuple[Trigger, ...]:
    if not isinstance(events, dict):
        return tuple(Trigger(event, {}) for event in _strings(events))
    return tuple(Trigger(clean(event), _filters(_mapping(each))) for event, each in events.items())


def _build(events: Iterable[Any]) -> Value:
    """Build the document from YAML events, ignoring tags and merge keys.

    Scalars get GitHub's types, not PyYAML's: `no` is a word, and an unquoted 3.10 is 3.1. Merging is left
    out because a few aliases can make it exponential.
    """
    import yaml

    anchors: dict[str, Value] = {}
    # Each open collection, with its items so far. A mapping's keys and values alternate.
    opened: list[tuple[Any, list[Value]]] = [(None, [])]
    aliases = 0
    for event in events:
        start, items = opened[-1]
        value: Value
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event, []))
        elif isinstance(event, yaml.AliasEvent):
            aliases += 1
            items.append(anchors[event.anchor or ""])
        elif isinstance(event, yaml.ScalarEvent):
            is_key = isinstance(start, yaml.MappingStartEvent) and len(items) % 2 == 0
            value = event.value if event.style or is_key else _KEYWORDS.get(event.value, _number(event.value))
            items.append(value)
            anchors[event.anchor or ""] = value
        elif isinstance(event, yaml.CollectionEndEvent):
            value = items
            if isinstance(start, yaml.MappingStartEvent):
                pairs = zip(items[::2], items[1::2], strict=True)
                value = {key: item for key, item in pairs if isinstance(key, str)}
            opened.pop()
            opened[-1][1].append(value)
            anchors[start.anchor or ""] = value
        if aliases > _MAX_ALIASES or len(opened) > _MAX_DEPTH:
            raise UsageError("The workflow file has too many aliases, or nests too deeply.")
    return next(iter(opened[0][1]), None)


def _filters(options: dict[str, Any]) -> dict[str, tuple[str, ...]]:
    return {name: _strings(options[name]) for name in FILTERS if name in options}


def _number(text: str) -> float | str:
    number = number_in(text) if len(text) <= _LONGEST_NAME else None
    return text if number is None else number


def _definition(key: str, job: dict[str, Any], budget: Budget, mentions_drafts: bool) -> JobDefinition:
    strategy, title = job.get("strategy"), job.get("name")
    # A strategy that is an expression may hold any matrix.
    matrix = strategy.get("matrix") if isinstance(strategy, dict) else strategy
    name = clean(title[:_LONGEST_NAME]).strip() if isinstance(title, str) else ""
    condition = re.sub(r"\s|\$\{\{|\}\}", "", str(job.get("if"))).lower()
    return JobDefinition(
        key,
        name or key,
        _strings(job.get("needs")),
        _declared_values(_mapping(matrix)),
        expand(key, name, matrix, budget),
        next(iter(_strings(job.get("uses"))), "").removeprefix("./"),
        # An earlier job may look at the draft, and pass the result on as an output.
        "draft" in condition or (mentions_drafts and "outputs" in condition),
        condition in _TRUE_AFTER_A_FAILURE,
    )


def _declared_values(matrix: dict[str, Any]) -> tuple[tuple[str, tuple[str, ...]], ...]:
    keys = [name for name in matrix if name not in ("include", "exclude")]
    values = {name: list(_strings(matrix[name])) for name in keys[:_MAX_KEYS]}
    includes = matrix.get("include")
    for entry in includes[:_MAX_VALUES] if isinstance(includes, list) else ():
        for name, value in islice(_mapping(entry).items(), _MAX_KEYS):
            values.setdefault(name, []).extend(_strings([value]))
    return tuple((clean(name[:_LONGEST_NAME]), tuple(dict.fromkeys(each))) for name, each in values.items())


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _strings(value: Value) -> tuple[str, ...]:
    """Return the literal scalars of a list, or of a single value, as text."""
    texts = []
    for item in value[:_MAX_VALUES] if isinstance(value, list) else [value]:
        with suppress(UndecidedError):
            if item is not None:
                texts.append(clean(as_text(item)))
    return tuple(texts)

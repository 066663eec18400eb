from datetime import UTC, datetime

from ciwatch.logs.outline import Group, outline_of
from ciwatch.model.runs import Step
from ciwatch.model.state import State
from tests.support.logs import EXIT, excerpt_of, open_log, stamped, step

MINUTE = datetime(2026, 11, 4, 18, 37, tzinfo=UTC).timestamp()
LOG = (
    stamped("Complete job name: test")
    + step("./optional", "error: the optional part broke", EXIT, second=3)
    + step("./composite", second=5)
    + step("inner", "error: the real cause", EXIT, second=6)
    + stamped("Post job cleanup.", "Cleaning up orphan processes", second=9)
)
STEPS = [
    Step(number, name, state, MINUTE + start, MINUTE + end)
    for number, (name, state, start, end) in enumerate(
        [
            ("Set up job", State.PASSED, 0, 0),
            ("Initialize containers", State.PASSED, 0, 3),
            ("Optional", State.PASSED, 3, 5),
            ("Not today", State.SKIPPED, 5, 5),
            ("Test", State.FAILED, 5, 9),
            ("Post Checkout", State.PASSED, 9, 9),
            ("Complete job", State.PASSED, 9, 9),
        ]
    )
]


def outline(tmp_path, content, steps=()):
    with open_log(tmp_path, content) as log:
        return outline_of(log, steps)


def test_without_steps_each_run_group_starts_a_section(tmp_path):
    found = outline(tmp_path, LOG)
    assert [section.start for section in found.sections] == [0, 1, 7, 11, 17, 18]
    assert found.sections[1].name == "Run ./optional"
    assert list(found.errors) == [6, 16]


def test_steps_name_the_sections_and_keep_a_composite_whole(tmp_path):
    assert [(section.name, section.start) for section in outline(tmp_path, LOG, STEPS).sections] == [
        ("Set up job", 0),
        ("Optional", 1),
        ("Test", 7),
        ("Post Checkout", 17),
        ("Complete job", 18),
    ]


def test_the_excerpt_passes_over_a_step_that_was_allowed_to_fail(tmp_path):
    assert excerpt_of(tmp_path, LOG, STEPS).headline == "error: the real cause"


def test_a_marked_inner_action_starts_no_section(tmp_path):
    inner = stamped("##[start-action display=a;id=a]") + step("inner") + stamped("##[end-action id=a]")
    found = outline(tmp_path, step("outer") + inner + step("next"))
    assert [section.name for section in found.sections] == ["Run outer", "Run next"]


def test_an_unclosed_group_ends_at_the_next_group_or_step(tmp_path):
    content = stamped("##[group]a", "x", "##[group]b", "Post job cleanup.", "##[endgroup]", "say ##[group]c")
    assert list(outline(tmp_path, content).groups) == [Group(0, 2, False), Group(2, 3, False)]

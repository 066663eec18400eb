from itertools import product

from ciwatch.workflow.matrix import describe_pattern, infer

SYSTEMS = ("linux", "macos", "windows-2019", "windows-2022")
NAMES = tuple(
    f"test ({', '.join(values)})" for values in product(SYSTEMS, ("3.12", "3.13"), ("tls=on", "tls=off"))
)
(FAMILY,) = infer(NAMES).families
EVERY = set(range(len(NAMES)))


def having(*words):
    return {index for index in EVERY if all(word in NAMES[index] for word in words)}


def pattern(failed, running=frozenset(), cancelled=frozenset()):
    return describe_pattern(FAMILY, failed - running, EVERY - failed - running - cancelled, cancelled)


def test_one_value():
    assert pattern(having("macos")) == "every macos job, no other"


def test_a_word_that_values_share():
    assert pattern(having("windows")) == "every windows job, no other"


def test_a_value_that_says_nothing_alone_gets_its_name():
    assert pattern(having("tls=off")) == "every tls=off job, no other"


def test_a_pair():
    assert pattern(having("windows", "3.13")) == "windows with 3.13"


def test_a_pattern_makes_no_claim_about_unfinished_jobs():
    assert (
        pattern(having("macos"), running=having("macos", "3.13", "on")) == "every macos job so far, no other"
    )
    assert pattern(having("macos"), running=having("linux")) == "every macos job, no other so far"
    assert pattern(having("windows", "3.13"), running=having("linux")) == "windows with 3.13 so far"


def test_a_pattern_makes_no_claim_about_cancelled_jobs():
    cancelled = having("macos", "3.13", "on")
    assert (
        pattern(having("macos") - cancelled, cancelled=cancelled) == "every macos job that finished, no other"
    )


def test_no_other_is_not_said_when_the_cause_reaches_beyond_the_family():
    assert pattern(having("macos") | {99}) == "every macos job"


def test_thin_evidence_gives_no_pattern():
    assert pattern(having("macos", "3.13", "on")) is None
    assert pattern(EVERY) is None
    assert pattern(having("macos"), cancelled=having("windows")) is None
    assert pattern(having("macos", "3.12", "on") | having("linux", "3.13", "off")) is None

from ciwatch.workflow.matrix import infer
from ciwatch.workflow.matrix.naming import name_axes

NAMES = tuple(f"test ({system}, {version})" for system in ("linux", "macos") for version in ("3.9", "3.12"))


def names_from(*matrices, names=NAMES):
    return [axis.name for axis in name_axes(infer(names).families[0], matrices).axes]


def test_axes_take_the_key_with_their_values():
    assert names_from({"python": ["3.9", "3.12", "3.13"], "os": ["linux", "macos"]}) == ["os", "python"]


def test_the_matrix_that_explains_most_wins():
    other = {"host": ["linux", "macos"]}
    assert names_from(other, {"os": ["linux", "macos"], "python": ["3.9", "3.12"]}) == ["os", "python"]


def test_an_ambiguous_axis_stays_unnamed():
    assert names_from({"host": ["linux", "macos"], "target": ["linux", "macos"]}) == [None, None]
    assert names_from({"host": ["linux", "macos"]}, {"target": ["linux", "macos"]}) == [None, None]
    assert names_from({"os": ["linux", "windows"]}) == [None, None]
    assert names_from() == [None, None]


def test_a_name_from_the_job_itself_is_kept():
    assert names_from({"secure": ["on", "off"]}, names=("t (tls=on)", "t (tls=off)")) == ["tls"]

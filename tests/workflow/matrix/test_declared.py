import random

from ciwatch.workflow.graph import build_graph
from ciwatch.workflow.matrix import Axis, find_families, infer
from ciwatch.workflow.parser import parse_workflow
from tests.workflow.matrix.generating import any_names

TWO_BY_TWO = "test: {strategy: {matrix: {os: [windows, linux], node: [22, 18]}}}"
FOUR = ("test (linux, 18)", "test (linux, 22)", "test (windows, 18)", "test (windows, 22)")


def definitions(*jobs):
    return parse_workflow(("jobs:\n" + "".join(f"  {job}\n" for job in jobs)).encode())


def families(names, *jobs):
    return find_families(definitions(*jobs), tuple(names))


def test_keys_and_order_are_the_files():
    (family,) = families(FOUR, TWO_BY_TWO)
    assert (family.title, family.axes) == (
        "test",
        (Axis("os", ("windows", "linux")), Axis("node", ("22", "18"))),
    )
    assert [member.index for member in family.members] == [3, 2, 1, 0]


def test_values_that_run_together_are_one_grid():
    matrix = "{store: [redis, disk], mode: ['', -async]}"
    job = "cache: {name: '${{ matrix.store }}${{ matrix.mode }}', strategy: {matrix: " + matrix + "}}"
    (family,) = families(["disk", "disk-async", "redis", "redis-async", "lint"], job, "lint: {}")
    assert family.title == "cache"
    assert family.axes == (Axis("store", ("redis", "disk")), Axis("mode", ("", "async")))


def test_plain_jobs_are_no_grid_whatever_their_names():
    names = ("check (licences)", "check (spelling)")
    assert infer(names).families
    assert families(names, "a: {name: check (licences)}", "b: {name: check (spelling)}") == ()


def test_two_matrices_with_one_name_stay_apart():
    jobs = [f"{key}: {{name: test, strategy: {{matrix: {{v: [{key}1, {key}2]}}}}}}" for key in "ab"]
    names = ("test (a1)", "test (b1)", "test (a2)", "test (b2)")
    assert [[job.index for job in one.members] for one in families(names, *jobs)] == [[0, 2], [1, 3]]
    assert build_graph(definitions(*jobs), names).complete


def test_a_part_that_only_the_run_knows_may_be_anything():
    name = "Julia ${{ matrix.v }}${{ inputs.tag }} on ${{ github.event_name }}"
    job = f"t: {{name: '{name}', strategy: {{matrix: {{v: ['1.10', '1.1']}}}}}}"
    (family,) = families(["Julia 1.1 on push", "Julia 1.10 on push"], job)
    assert (family.title, family.members[0].index, family.axes) == ("Julia", 1, (Axis("v", ("1.10", "1.1")),))


def test_jobs_that_are_not_listed_leave_no_values():
    (family,) = families(FOUR[:2], TWO_BY_TWO)
    assert (family.title, family.axes) == ("test · linux", (Axis("node", ("22", "18")),))


def test_a_job_that_the_file_does_not_give_brings_back_the_guess():
    (family,) = families([*FOUR, "test (linux, 24)"], TWO_BY_TWO)
    assert family.axes == (Axis("os", ("linux", "windows")), Axis("node", ("18", "22", "24")))


def test_a_computed_matrix_is_guessed_beside_a_literal_one():
    computed = "fuzz: {strategy: {matrix: '${{ fromJSON(needs.plan.outputs.all) }}'}}"
    exact, guess = families(["fuzz (b)", *FOUR, "fuzz (a)"], computed, TWO_BY_TWO)
    assert (exact.axes[0].name, [job.index for job in guess.members]) == ("os", [5, 0])


def test_a_skipped_matrix_is_a_single_job():
    assert families(["test"], TWO_BY_TWO) == ()


def test_a_name_that_github_cut_is_recognised():
    long = "x" * 120
    (family,) = families(
        ["t (a)", f"t ({long}"[:97] + "..."], f"t: {{strategy: {{matrix: {{k: [{long}, a]}}}}}}"
    )
    assert family.axes == (Axis("k", (long, "a")),)


def test_a_called_workflows_jobs_are_another_axis():
    names = [f"ci ({card}) / {suite} {card}" for card in ("big", "small") for suite in ("unit", "fuzz")]
    (family,) = families(names, "ci: {uses: ./x.yml, strategy: {matrix: {card: [small, big]}}}")
    assert family.axes == (Axis("card", ("small", "big")), Axis(None, ("fuzz", "unit")))


def test_a_plain_callers_jobs_are_guessed():
    names = tuple(f"ci / {name}" for name in FOUR)
    assert families(names, "ci: {uses: ./x.yml}") == infer(names).families


def test_jobs_whose_names_leave_out_a_key_are_numbered():
    job = "t: {name: 'on ${{ matrix.os }}', strategy: {matrix: {os: [a, b], shard: [1, 2]}}}"
    (family,) = families(["on a", "on a", "on b", "on b"], job)
    assert (family.title, family.axes) == ("t", (Axis("os", ("a", "b")), Axis(None, ("#1", "#2"))))


def test_names_that_differ_where_the_file_does_not_tell_are_guessed():
    job = "t: {name: 'test ${{ toJSON(matrix.os) }}', strategy: {matrix: {os: [linux, macos]}}}"
    (family,) = families(["test linux", "test macos"], job)
    assert family.axes == (Axis("os", ("linux", "macos")),)


def test_any_callees_appear_once_with_values_of_their_own():
    for seed in range(150):
        rng = random.Random(seed)
        names = [f"ci ({rng.choice('ab')}) / {name}" for name in any_names(rng)]
        for family in families(names, "ci: {uses: ./x.yml, strategy: {matrix: {k: [a, b]}}}"):
            rows = [job.values for job in family.members]
            assert len(set(rows)) == len(rows) == len(names), seed
            assert list(map(set, zip(*rows, strict=True))) == [set(axis.values) for axis in family.axes], seed

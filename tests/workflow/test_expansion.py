import time

import pytest

from ciwatch.workflow.parser import parse_workflow


def names(matrix, name=""):
    source = f"jobs:\n  t:\n    name: >-\n      {name}\n    strategy:\n      matrix: {matrix}\n"
    (job,) = parse_workflow(source.encode())
    return ["*".join(variant.name) for variant in job.variants]


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        ("{b: [y, x], a: [2, 1]}", ["t (y, 2)", "t (y, 1)", "t (x, 2)", "t (x, 1)"]),
        ("{a: [3.10, '3.10', True, no, '', null]}", ["t (3.1)", "t (3.10)", "t (true)", "t (no)", "t", "t"]),
        ("{a: [x, y], b: [1, 2], exclude: [{a: X}, {b: '2'}]}", ["t (y, 1)"]),
        ("{a: [{os: x, cc: [p, q]}, {os: y}], exclude: [{a: {os: y}}]}", ["t (x, p, q)"]),
        ("{a: [x], include: [{a: x, b: 1}, {c: 2}, {b: 3, a: y}]}", ["t (x)", "t (y, 3)"]),
        ("{a: [x], b: [1], include: [{c: z, b: 2, a: y}]}", ["t (x, 1)", "t (2, y, z)"]),
        ("{a: [x, y], exclude: [{a: x}], include: [{a: x, b: 1}]}", ["t (y)", "t (x, 1)"]),
        ("{include: [{a: x}, {a: x, b: y}]}", ["t (x)", "t (x, y)"]),
        ("{a: &both [x, y], b: *both, exclude: [{a: x}]}", ["t (y, x)", "t (y, y)"]),
    ],
)
def test_default_names(matrix, expected):
    assert names(matrix) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Unit", ["Unit (x)", "Unit (y)"]),
        ("${{ matrix.a }}${{ Matrix.B }}", ["x-fast", "y"]),
        ("${{ matrix['a'] }} ${{ matrix.b && 'on' || 'off' }}", ["x on", "y off"]),
        ("${{ format('{0}:{1}', matrix.a, !(matrix.a != 'X')) }}", ["x:true", "y:false"]),
        ("${{ matrix.c.d || startsWith(matrix.a, 'y') }}", ["1", "true"]),
        ("${{ matrix.b }}", ["-fast", "t (y)"]),
        ("${{ matrix.a }} - ${{ github.event_name }}", ["x - *", "y - *"]),
        ("${{ matrix.a }} ${{ (( }} ${{ }} ${{ format('{7}') }}!", ["x * * *!", "y * * *!"]),
    ],
)
def test_templates(name, expected):
    assert names("{a: [x, y], include: [{a: x, b: -fast, c: {d: 1}}]}", name) == expected


@pytest.mark.parametrize(
    "matrix",
    [
        "${{ fromJSON(needs.plan.outputs.matrix) }}",
        "{a: '${{ fromJSON(inputs.a) }}'}",
        "{a: [x, '${{ inputs.a }}']}",
        "{a: [x], include: '${{ fromJSON(inputs.more) }}'}",
        "{a: [x], exclude: [{a: '${{ inputs.skip }}'}]}",
        "{a: [x], exclude: [x]}",
        f"{{a: {list(range(17))}, b: {list(range(17))}}}",
    ],
)
def test_a_matrix_that_is_computed_or_invalid_is_not_expanded(matrix):
    assert names(matrix) == []


def test_a_value_is_cleaned():
    assert names('{a: ["x\\e[2Jy"]}') == ["t (xy)"]


def nested_aliases():
    levels = "".join(f"l{at + 1}: &l{at + 1} [*l{at}, *l{at}, *l{at}]\n" for at in range(30))
    return "l0: &l0 [x]\n" + levels + "jobs: {t: {strategy: {matrix: {a: *l30, exclude: [{a: *l29}]}}}}"


def many_jobs(matrix, name="t"):
    job = f"{{name: '{name}', strategy: {{matrix: {matrix}}}}}"
    return f"job: &job {job}\njobs:\n" + "".join(f"  t{at}: *job\n" for at in range(100))


@pytest.mark.parametrize(
    "source",
    [
        nested_aliases(),
        many_jobs({f"k{at}": list(range(9)) for at in range(25)}),
        many_jobs({"a": list(range(64)), "b": list(range(64)), "exclude": [{"a": "x"}] * 256}),
        many_jobs({"a": list(range(256))}, "${{ matrix.a }}" * 20),
        many_jobs({"a": list(range(256)), "b": [{"c": ["x"] * 9000}]}, "${{ join(matrix.b.c) }}"),
        many_jobs({"a": list(range(256)), "b": [{f"k{at}": 1 for at in range(9000)}]}, "${{ matrix.b.c }}"),
    ],
    ids=["aliases", "product", "exclusions", "templates", "long list", "wide object"],
)
def test_the_work_for_one_file_is_bounded(source):
    start = time.process_time()
    jobs = parse_workflow(source.encode())
    assert time.process_time() - start < 3
    assert sum(len(job.variants) for job in jobs) <= 10_000

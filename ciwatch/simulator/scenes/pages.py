"""Five real run pages, restaged with their names, durations, sizes and annotation counts."""

import itertools

from ciwatch.simulator.jobs import CHECKOUT, OPERATION_CANCELED
from ciwatch.simulator.scene import HOUR, HUGE, Scene, SimulatedStep

_KB = 1024


def superseded_27() -> Scene:
    """A run cancelled by a newer push, where GitHub shows 27 errors."""
    scene = _superseded(15020, "Add Metal backend core ETMetal runtime.", 57154)
    first = scene.runs[0].jobs[0]
    first.annotations = [OPERATION_CANCELED, *(first.annotations or ())]
    return scene


def superseded_26() -> Scene:
    """A run cancelled by a newer push, where GitHub shows 26 errors."""
    return _superseded(14576, "NXP backend: Resolve limitations of uncertain tensor formats.", 57040)


def _superseded(number: int, title: str, run_number: int) -> Scene:
    scene = Scene("acme/edgetorch")
    pull = scene.pull(number, title, at=-900)
    reason = f"Canceling since a higher priority waiting request for pull-{number}-false-false exists"
    models = itertools.product(
        ("mv2", "mv3", "resnet18", "vit", "w2l"), ("portable", "xnnpack"), ("x64", "arm64")
    )
    names = [f"test-models ({model}, {backend}, {arch})" for model, backend, arch in models]
    names += [
        f"unittest ({system}, {mode})"
        for system in ("linux", "macos", "windows")
        for mode in ("debug", "release")
    ]
    old = scene.run("pull", at=-895, number=run_number)
    for index, name in enumerate(names):
        job = old.job(name, start=-300 if index else -890, end=-300, conclusion="cancelled")
        job.annotations, job.got_runner = [reason], index == 0
    scene.push(pull, at=-305)
    new = scene.run("pull", at=-302, number=run_number + 3)
    for index, name in enumerate(names):
        new.job(name, start=-295 + 4 * index, seconds=240 + 7 * index)
    scene.target = scene.url(old)
    return scene


_PRE_COMMIT = """\
[INFO] Installing environment for the hooks. Once installed it will be reused.
trim trailing whitespace.................................................\x1b[42mPassed\x1b[m
check yaml...............................................................\x1b[42mPassed\x1b[m
ruff.....................................................................\x1b[41mFailed\x1b[m
\x1b[2m- hook id: ruff\x1b[m
\x1b[2m- exit code: 1\x1b[m

python/test/unit/test_tensor_descriptor.py:212:5: F841 Local variable `block` is assigned to but never used
Found 1 error.

clang-format.............................................................\x1b[42mPassed\x1b[m
"""

# Bytes, for the "lts" and the "rolling" driver.
_ARTIFACT_SIZES = {
    "pass_rate": (917, 890),
    "test-reports-build": (1.9 * _KB, 1.79 * _KB),
    "test-reports-minicore": (122 * _KB, 118 * _KB),
    "test-reports-mxfp": (3.18 * _KB, 4.09 * _KB),
    "test-reports-rest": (58 * _KB, 64.2 * _KB),
    "test-reports-scaled_dot": (8.64 * _KB, 15.2 * _KB),
    "test-reports-tutorials": (474, 496),
    "triton": (HUGE, HUGE + 4096),
    "tutorials": (2.97 * _KB, 8.74 * _KB),
}


def artifacts() -> Scene:
    """A failure that GitHub explains only by its exit code, and 18 artifacts of up to 314 MB."""
    scene = Scene("acme/tensor-compiler")
    title = "[tensor-descriptor]: Extend support when tensor descriptor created in control flow"
    scene.pull(4152, title, at=-2 * HOUR, files=["python/test/unit/test_tensor_descriptor.py"])
    run = scene.run("Build and test", at=-2 * HOUR, number=9948, path=".github/workflows/build-test.yml")
    steps = [CHECKOUT, SimulatedStep("Run pre-commit checks", "python -m pre_commit run --all-files")]
    run.job("Pre-commit checks", seconds=123, conclusion="failure", steps=steps, log=_PRE_COMMIT)
    suites = {"minicore": 1410, "mxfp": 655, "rest": 1932, "scaled_dot": 1104, "tutorials": 870}
    for column, driver in enumerate(("lts", "rolling")):
        caller = f"Integration tests matrix (3.9, {driver})"
        built = run.job(f"{caller} / Build", seconds=640 + 31 * column)
        for suite, seconds in suites.items():
            run.job(f"{caller} / Test ({suite})", needs=[built], seconds=seconds + 47 * column)
        for name, sizes in _ARTIFACT_SIZES.items():
            run.artifact(f"{name}-3.9-{driver}", size=round(sizes[column]), at=-HOUR)
    scene.target = scene.url(run)
    return scene


_PACKAGE_TESTS = {
    "Unit Test / Linux (x86_64)": (2, 32),
    "Regression Test / test_regression_suite :: cpu_llvm_task": (12, 34),
    "Test AMD MI300 / test_mi300": (4, 14),
    "Regression Test / test_regression_suite :: amdgpu_rocm_mi250_gfx90a": (26, 6),
    "Test AMD MI250 / test_mi250": (10, 23),
    "Regression Test / test_regression_suite :: amdgpu_rocm_mi300_gfx942": (9, 35),
    "Test AMD W7900 / test_w7900": (1, 31),
    "Regression Test / test_regression_suite :: amdgpu_rocm_mi308_gfx942": (15, 48),
    "Test Android / android_arm64": (6, 36),
    "Test ONNX / test_onnx_models :: cpu_llvm_task": (3, 4),
    "Test ONNX / test_onnx_ops :: cpu_llvm_sync": (4, 36),
    "Test ONNX / test_onnx_ops :: amdgpu_rocm_rdna3": (7, 11),
    "Test ONNX / test_onnx_ops :: amdgpu_vulkan": (1, 49),
    "Test RISC-V 64 / riscv64": (9, 8),
    "Test PJRT plugin / Build and test (ubuntu-24.04, cpu)": (10, 21),
    "Test Sharktank / test_sharktank_models :: cpu_task": (0, 31),
    "Test Sharktank / test_sharktank_models :: hip_task": (0, 38),
    "Test TensorFlow / Linux (x86_64)": (1, 3),
}


def usage_rerun() -> Scene:
    """Two attempts with 19 jobs carried over, which GitHub's usage page counts twice."""
    scene = Scene("acme/dispatcher")
    scene.pull(19847, "[DispatchCreation] Make truncate operations fuse with producers.", at=-2 * HOUR)
    run = scene.run("PkgCI", at=-2 * HOUR, number=17192)
    setup = run.job("setup / setup", seconds=6)
    built = run.job("Build Packages / Linux Release (x86_64)", needs=[setup], seconds=14 * 60 + 21)
    tests = [run.job(name, needs=[built], seconds=60 * m + s) for name, (m, s) in _PACKAGE_TESTS.items()]
    flaky = run["Test Sharktank / test_sharktank_models :: hip_task"]
    flaky.conclusion, flaky.passes_on_retry = "failure", True
    flaky.log = "Loading the model\nRuntimeError: no HIP device is available on this runner"
    run.job("pkgci_summary / summary", needs=tests, always=True, seconds=4)
    second = run.rerun_failed(at=-HOUR)
    for name, seconds in ((flaky.name, 69), ("pkgci_summary / summary", 3)):
        second[name].seconds = seconds
        second[name].schedule()
    scene.target = scene.url(run)
    return scene


# Minutes and seconds of core, neural_networks and integration.
_JULIA_TIMES = {
    ("1.10", "ubuntu-20.04", "x64", "false"): ((15, 39), (32, 43), (9, 59)),
    ("1.10", "macOS-latest", "x64", "false"): ((14, 3), (14, 11), (10, 4)),
    ("1.11", "ubuntu-20.04", "x64", "false"): ((24, 24), (39, 24), (16, 50)),
    ("1.11", "macOS-latest", "x64", "false"): ((24, 22), (22, 7), (18, 6)),
    ("nightly", "ubuntu-20.04", "x64", "false"): ((8, 15), (8, 13), (8, 43)),
    ("nightly", "macOS-latest", "x64", "false"): ((10, 41), (12, 15), (10, 46)),
    ("1.10", "ubuntu-20.04", "x64", "true"): ((32, 29), (44, 23)),
    ("1.10", "ubuntu-20.04", "x86", ""): ((8, 53), (8, 47), (8, 38)),
}


def usage_matrix() -> Scene:
    """24 long job names that make a grid of 8 rows by 3 columns."""
    scene = Scene("acme/reactant")
    scene.commit("Add Ops.hlo_call(::String, args...) (#358)", at=-2 * HOUR)
    run = scene.run("CI", at=-2 * HOUR, number=1412)
    run.job("Documentation", seconds=6 * 60 + 46)
    for (version, system, arch, assertions), times in _JULIA_TIMES.items():
        for group, (minutes, seconds) in zip(("core", "neural_networks", "integration"), times, strict=False):
            variant = f"{system} - {arch} - packaged libReactant - assertions={assertions}"
            run.job(
                f"Julia {version} - {group} - {variant} - push",
                seconds=60 * minutes + seconds,
                labels=[system],
            )
    scene.target = scene.url(run)
    return scene

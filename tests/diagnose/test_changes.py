import pytest

from ciwatch.diagnose.changes import changes_between
from ciwatch.model.changes import Change
from tests.support.logs import open_log, stamped


def changes(folder, green, red):
    with (
        open_log(folder, stamped(*green.split("\n"))) as was,
        open_log(folder, stamped(*red.split("\n"))) as now,
    ):
        return changes_between(was, now)


def image(version, name="ubuntu-24.04", provisioner="1"):
    return (
        f"##[group]Runner Image Provisioner\nHosted Compute Agent\nVersion: {provisioner}\n##[endgroup]\n"
        f"##[group]Runner Image\nImage: {name}\nVersion: {version}\n##[endgroup]\n"
    )


def action(ref, digit):
    return f"Download action repository 'actions/cache@{ref}' (SHA:{digit * 40})\n"


def test_the_image_is_identified_by_its_version_and_by_its_name_if_that_changed(tmp_path):
    assert changes(tmp_path, image("406.1"), image("413.2")) == (Change("runner image", "406.1", "413.2"),)
    assert changes(tmp_path, image("406.1", "ubuntu-22.04"), image("406.1")) == (
        Change("runner image", "ubuntu-22.04 406.1", "ubuntu-24.04 406.1"),
    )


def test_neither_the_provisioner_nor_a_steps_output_is_the_image(tmp_path):
    assert not changes(tmp_path, image("406.1"), image("406.1", provisioner="2"))
    assert not changes(tmp_path, *(f"##[group]Run make\nImage: shop\nVersion: {n}" for n in (1, 2)))


@pytest.mark.parametrize(
    ("green", "red", "was", "now"),
    [
        (action("v4", "a"), action("v4", "b"), "aaaaaaa", "bbbbbbb"),
        (action("v3", "a"), action("v4", "b"), "v3 (aaaaaaa)", "v4 (bbbbbbb)"),
        (action("a" * 40, "a"), action("b" * 40, "b"), "aaaaaaa", "bbbbbbb"),
        (
            action("v4", "a"),
            "##[group]Download immutable action package 'actions/cache@v4'\nVersion: 4.2.2\n"
            f"Digest: sha256:{'c' * 64}\nSource commit SHA: {'b' * 40}",
            "aaaaaaa",
            "bbbbbbb",
        ),
    ],
)
def test_an_action_is_identified_by_its_commit(tmp_path, green, red, was, now):
    assert changes(tmp_path, green, red) == (Change("actions/cache", was, now),)


@pytest.mark.parametrize(
    ("line", "what"),
    [
        ("Successfully set up CPython ({})", "CPython"),
        ("Using CPython {} interpreter at: /usr/bin/python3", "CPython"),
        ("Found in cache @ /opt/hostedtoolcache/node/{}/x64", "node"),
        ("Found in cache @ C:\\hostedtoolcache\\windows\\go\\{}\\x64", "go"),
        ("node: v{}", "node"),
        ("go version go{} linux/amd64", "go"),
        ("git version {}", "git"),
        ("rustc {} (59807616e 2026-04-14)", "rustc"),
        ("  stable-x86_64-unknown-linux-gnu unchanged - rustc {} (59807616e 2026-04-14)", "rustc"),
        ("Resolved Java {} from tool-cache", "Java"),
        ("Welcome to Gradle {}!", "Gradle"),
        ("Apache Maven {}", "Maven"),
        ("dotnet-install: Installed version is {}", ".NET"),
        ("Successfully installed six-1.17.0 Typing_Extensions-{}", "typing-extensions"),
        ("#8 4.120 Successfully installed numpy-{}", "numpy"),
        ("Requirement already satisfied: numpy>=2 in ./lib (from pandas) ({})", "numpy"),
        (" \x1b[32m+\x1b[39m \x1b[1mnumpy\x1b[0m\x1b[2m=={}\x1b[0m", "numpy"),
        ("  + numpy      {}  py311h1ddb823_0  conda-forge  429kB", "numpy"),
        ("  - Installing numpy ({})", "numpy"),
        ("+ @types/node {}", "@types/node"),
        ("  - Installing shop/till (v{}): Extracting archive", "shop/till"),
        ("Installing rake {}", "rake"),
        ("^[[1m^[[32m   Compiling^[[0m serde v{}", "serde"),
        ("go: downloading example.com/till v{}", "example.com/till"),
        ("[INFO] Downloaded from central: https://packages.example/a/jna/{0}/jna-{0}.jar (1 kB)", "jna"),
        ("  [7876af07] + Example v{}", "Example"),
        ("Setting up libfrob:amd64 ({}) ...", "libfrob"),
    ],
)
def test_a_version_that_a_tool_states_is_compared(tmp_path, line, what):
    assert changes(tmp_path, line.format("2.2.4"), line.format("2.3.0")) == (Change(what, "2.2.4", "2.3.0"),)


def test_what_only_one_log_mentions_is_no_change(tmp_path):
    green = "Compiling syn v1.0.9\nCompiling syn v2.0.1\nCompiling serde v1.0.0"
    assert not changes(tmp_path, green, "Compiling syn v2.0.1\nCompiling itoa v1.0.0")


def test_packages_of_two_registries_are_not_compared(tmp_path):
    assert not changes(tmp_path, "Successfully installed semver-3.0.0", "+ semver 7.6.0")


def test_a_version_that_is_clipped_is_not_compared(tmp_path):
    packages = " ".join(f"package{n}-1.22.333" for n in range(400))
    for padding in range(20):
        red = f"Successfully installed a{'a' * padding}-1.0 {packages}"
        assert not changes(tmp_path, f"Successfully installed {packages}", red)


def test_the_image_comes_first_and_packages_last(tmp_path):
    green, red = (f"{image(n)}Installing rake 1.{n}\ngit version 2.{n}\n{action('v4', n)}" for n in "12")
    found = [change.what for change in changes(tmp_path, green, red)]
    assert found == ["runner image", "actions/cache", "git", "rake"]

"""Installs ciwatch as a user would, and runs it from outside the checkout.

With `wheel` it tries the built wheel with pip, on the newest and on the lowest versions that it allows.
With no argument it also tries the checkout's git URL, and pipx and uv where they are on the PATH.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from os import environ
from pathlib import Path

from ciwatch.simulator.scenes import SCENES
from ciwatch.simulator.simulator import Simulator
from tests.support.server import serve
from tests.support.terminal import Terminal, environment

ROOT = Path(__file__).resolve().parents[1]


def call(*command, **env):
    done = subprocess.run(command, env={**environ, **env}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def install(tool, source, folder):
    programs = str(folder / "bin")
    if tool == "pip":
        call(sys.executable, "-m", "venv", str(folder))
        call(f"{programs}/python", "-m", "pip", "install", source)
    elif tool == "pipx":
        call(
            "pipx", "install", source, PIPX_HOME=str(folder), PIPX_BIN_DIR=programs, PIPX_MAN_DIR=str(folder)
        )
    else:
        call(
            "uv",
            "tool",
            "install",
            "--python",
            sys.executable,
            source,
            UV_TOOL_DIR=str(folder / "tools"),
            UV_TOOL_BIN_DIR=programs,
        )
    return f"{programs}/ciwatch"


def lowest_versions():
    """Return each dependency pinned to its lower bound."""
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return ["==".join(re.match(r"(.+?)>=([\d.]+)", each).groups()) for each in dependencies]


def try_out(program, home):
    with serve(Simulator(SCENES["review"](), start=70)) as server:
        for argument, expected in (("--demo", "neural_networks"), ("acme/reactor#358", "Int32 == Int64")):
            with Terminal([program, argument], environment(home, server)) as terminal:
                terminal.until(expected)
                terminal.press("q")
                assert terminal.exit_code() == 0


def main(only_the_wheel):
    with tempfile.TemporaryDirectory() as scratch:
        call(sys.executable, "-m", "build", "--wheel", "--outdir", scratch, str(ROOT))
        sources = {"wheel": str(next(Path(scratch).glob("*.whl"))), "git URL": f"git+{ROOT.as_uri()}"}
        ways = [(tool, kind) for tool in ("pip", "pipx", "uv") for kind in sources]
        for number, (tool, kind) in enumerate(ways[:1] if only_the_wheel else ways):
            if tool != "pip" and not shutil.which(tool):
                print(f"{tool}, {kind}: not tried, since {tool} is not on the PATH")
                continue
            try_out(install(tool, sources[kind], Path(scratch, str(number))), scratch)
            print(f"{tool}, {kind}: the demo and a watch both ran")
        # Into the first environment, which is pip's.
        call(f"{scratch}/0/bin/python", "-m", "pip", "install", sources["wheel"], *lowest_versions())
        try_out(f"{scratch}/0/bin/ciwatch", scratch)
        print(f"{', '.join(lowest_versions())}: the demo and a watch both ran")


if __name__ == "__main__":
    main(sys.argv[1:] == ["wheel"])

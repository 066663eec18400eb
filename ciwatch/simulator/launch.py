"""Sets up `--demo`: a scene, served in process, and a folder that stands in for its checkout."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ciwatch.model.clock import Clock
from ciwatch.model.errors import UsageError
from ciwatch.simulator.scene import Scene
from ciwatch.simulator.scenes import DEFAULT_SCENE, SCENES
from ciwatch.simulator.simulator import Simulator
from ciwatch.simulator.transport import SimulatedTransport
from ciwatch.target.git import Checkout

DEMO_ENV = {"GH_TOKEN": "demo"}
_LATENCY = 0.03
# Slow enough that a large download can be watched and cancelled.
_BYTES_PER_SECOND = 40_000_000


class SceneCheckout(Checkout):
    """The scene's files with no git behind them, written out when an editor first wants one."""

    def __init__(self, scene: Scene, folder: Path) -> None:
        super().__init__(folder, {})
        self._scene = scene

    def _run(self, *command: str) -> bytes | None:
        return None

    @cached_property
    def root(self) -> Path:
        scene = self._scene
        changed = {name: text for commit in scene.commits.values() for name, text in commit.files.items()}
        for name, content in (scene.files | changed).items():
            path = self._folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return self._folder.resolve()

    def is_clone_of(self, *full_names: str) -> bool:
        return True


@dataclass(frozen=True)
class Demo:
    """A running demo: what to watch, the transport that serves it, and its checkout."""

    target: str
    repository: str
    transport: SimulatedTransport
    checkout: Checkout


@contextmanager
def launch(name: str, *, skip: float = 0.0) -> Iterator[Demo]:
    """Serve the scene of this name, starting `skip` seconds into it."""
    if name and name not in SCENES:
        raise UsageError(f"There is no scene called {name}; choose one of {', '.join(SCENES)}.")
    scene = SCENES[name or DEFAULT_SCENE]()
    simulator = Simulator(scene, Clock(), start=skip)
    with tempfile.TemporaryDirectory(prefix="ciwatch-demo-") as folder:
        transport = SimulatedTransport(simulator, _LATENCY, _BYTES_PER_SECOND)
        yield Demo(scene.target, scene.repository, transport, SceneCheckout(scene, Path(folder)))

"""The scenes that `--demo` can show. Each builder's docstring is its description."""

from collections.abc import Callable

from ciwatch.simulator.scene import Scene
from ciwatch.simulator.scenes import history, large, pages, review

DEFAULT_SCENE = "review"

SCENES: dict[str, Callable[[], Scene]] = {
    "review": review.build,
    "superseded-27": pages.superseded_27,
    "superseded-26": pages.superseded_26,
    "artifacts": pages.artifacts,
    "usage-rerun": pages.usage_rerun,
    "usage-matrix": pages.usage_matrix,
    "large": large.build,
    "history": history.build,
}

DESCRIPTIONS = {name: (build.__doc__ or "").partition("\n")[0] for name, build in SCENES.items()}

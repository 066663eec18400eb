"""Saves an artifact: to a temporary name, verified, and only then under its own."""

import hashlib
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ciwatch.github.api import Api
from ciwatch.model.errors import GoneError, NotFoundError, TransientError, UsageError
from ciwatch.model.files import claim_name, safe_name
from ciwatch.model.runs import Artifact
from ciwatch.model.values import Value


class SavedArtifact(Value):
    """A downloaded artifact. It is `verified` if GitHub had a digest to check it with."""

    path: Path
    verified: bool
    is_zip: bool


async def save_artifact(
    api: Api, artifact: Artifact, folder: Path, progress: Callable[[int], None]
) -> SavedArtifact:
    expired = GoneError(f"{artifact.name} has expired; re-run its workflow to build it again.")
    if artifact.expired:
        raise expired
    api.session.require_token("artifacts")
    partial = folder / f".ciwatch-{secrets.token_hex(6)}.part"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        digest, is_zip = await _stream(api, artifact, partial, progress)
        algorithm, _, expected = (artifact.digest or "").lower().partition(":")
        if algorithm == "sha256" and digest != expected:
            raise TransientError(
                f"{artifact.name} does not match its SHA-256 digest, so it was not kept; try again."
            )
        path = claim_name(folder, safe_name(artifact.name) + (".zip" if is_zip else ""))
        partial.replace(path)
        return SavedArtifact(path, algorithm == "sha256", is_zip)
    except GoneError:
        raise expired from None
    except NotFoundError:
        raise NotFoundError(
            f"{artifact.name} has been deleted; re-run its workflow to build it again."
        ) from None
    except OSError as error:
        raise UsageError(
            f"Cannot save {artifact.name} in {folder} ({error.strerror}); "
            "free some space or choose another --dir."
        ) from None
    finally:
        with suppress(OSError):
            partial.unlink()


async def _stream(
    api: Api, artifact: Artifact, path: Path, progress: Callable[[int], None]
) -> tuple[str, bool]:
    digest, start = hashlib.sha256(), b""
    with path.open("xb") as file:
        async with api.artifact(artifact) as stream:
            async for chunk in stream.chunks:
                start = start if len(start) > 1 else (start + chunk)[:2]
                digest.update(chunk)
                file.write(chunk)
                progress(file.tell())
            if stream.size is not None and file.tell() != stream.size:
                raise TransientError(f"The connection was cut while fetching {artifact.name}; try again.")
    # A wheel or a jar that was stored as it is begins like a zip too, and is served under its own name.
    stored_as_is = re.search(rf"[=\"']{re.escape(artifact.name)}(?:[\";]|$)", stream.content_disposition)
    return digest.hexdigest(), start == b"PK" and not stored_as_is

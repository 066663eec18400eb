"""Reads the local git checkout."""

import re
import subprocess
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from ciwatch.model.subject import Repository
from ciwatch.model.values import replace
from ciwatch.target.hosts import is_known, normalise_host
from ciwatch.target.parse import parse_remote_url


class Checkout:
    """The git checkout around a folder. Without one, or without git, every method returns an empty result."""

    def __init__(self, folder: Path, env: Mapping[str, str]) -> None:
        self._folder = folder
        self._env = env

    def _run(self, *command: str) -> bytes | None:
        """Return the command's output, or None if it fails."""
        try:
            done = subprocess.run(
                command,
                cwd=self._folder,
                # A partial clone would otherwise go to the network, and may ask for a password.
                env={**self._env, "GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=10,
            )
        except (OSError, ValueError, subprocess.TimeoutExpired):
            return None
        return done.stdout if done.returncode == 0 else None

    def _text(self, *command: str) -> str:
        return (self._run(*command) or b"").decode(errors="replace").strip()

    @cached_property
    def root(self) -> Path | None:
        top = self._text("git", "rev-parse", "--show-toplevel")
        return Path(top).resolve() if top else None

    def head(self) -> str | None:
        return self._text("git", "rev-parse", "--verify", "--quiet", "HEAD") or None

    def branch(self) -> str | None:
        return self._text("git", "symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/") or None

    def has_branch(self, name: str) -> bool:
        return self._run("git", "show-ref", "--verify", "--quiet", f"refs/heads/{name}") is not None

    def contains(self, commit: str, ancestor: str) -> bool:
        """Return whether `ancestor` is in the history of `commit`."""
        return self._run("git", "merge-base", "--is-ancestor", "--", ancestor, commit) is not None

    def is_on_a_remote(self, commit: str) -> bool:
        """Return whether a remote had the commit at the last fetch or push."""
        return self._run("git", "rev-list", "--max-count=1", commit, "--not", "--remotes") == b""

    def file_at(self, sha: str, path: str) -> bytes | None:
        return self._run("git", "cat-file", "blob", f"{sha}:{path}")

    def files_at(self, sha: str) -> list[str]:
        listing = self._text("git", "ls-tree", "-r", "-z", "--name-only", "--full-tree", sha)
        return [path for path in listing.split("\0") if path]

    @cached_property
    def config(self) -> dict[str, str]:
        entries = (entry.partition("\n") for entry in self._text("git", "config", "-z", "--list").split("\0"))
        return {key: value for key, _, value in entries}

    @cached_property
    def remotes(self) -> dict[str, Repository]:
        """Return, by name, each remote that has the shape of a GitHub repository, on whatever host."""
        remotes = {}
        for line in self._text("git", "remote", "-v").splitlines():
            name, _, rest = line.partition("\t")
            if "(fetch)" in rest:
                # `insteadOf` may turn a shorthand into a GitHub URL, or a GitHub URL into a mirror's.
                urls = (rest.rpartition(" (fetch)")[0], self.config.get(f"remote.{name}.url", ""))
                candidates = [each for each in map(self.repository_at, dict.fromkeys(urls)) if each]
                if candidates:
                    remotes[name] = max(candidates, key=lambda each: is_known(each.host, self._env))
        return remotes

    def repository_at(self, url: str) -> Repository | None:
        """Return the repository that a git URL names, resolving an SSH alias for its host."""
        repository = parse_remote_url(url)
        if repository is None:
            return None
        host = normalise_host(repository.host)
        if not is_known(host, self._env) and not re.match(r"(git\+)?https?://", url, re.IGNORECASE):
            for line in self._text("ssh", "-G", repository.host).splitlines():
                if line.startswith("hostname "):
                    host = normalise_host(line.split()[1])
        return replace(repository, host=host)

    def is_clone_of(self, *full_names: str) -> bool:
        names = {name.lower() for name in full_names}
        return any(remote.full_name.lower() in names for remote in self.remotes.values())

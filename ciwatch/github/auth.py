"""Finds the token for a host, in the order that gh does."""

import re
import subprocess
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from ciwatch.model.errors import AuthError

_CLOUD_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")
_SERVER_VARIABLES = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


@dataclass(frozen=True, slots=True)
class Token:
    """A token, and where it was found."""

    secret: str = field(repr=False)
    source: str


@dataclass(slots=True)
class Credentials:
    """Finds the token for one host, in the environment or from gh."""

    host: str
    env: Mapping[str, str] = field(repr=False)
    cloud: bool = True
    # gh hands the enterprise token to any host at all, so an unknown one is not asked about.
    trusted: bool = True
    _ahead: Future[Token | None] | None = field(default=None, init=False, repr=False)

    @property
    def _variables(self) -> tuple[str, ...]:
        if self.cloud:
            return _CLOUD_VARIABLES
        return (*_SERVER_VARIABLES, "GITHUB_TOKEN") if self.env.get("CODESPACES") else _SERVER_VARIABLES

    @property
    def advice(self) -> str:
        """How to get a token in."""
        if not self.trusted:
            return f"set GH_HOST={self.host} if you trust that host with your token"
        option = "" if self.host == "github.com" else f" --hostname {self.host}"
        return f"run gh auth login{option} or set {self._variables[0]}"

    def read_ahead(self) -> None:
        """Start the next `read` in a thread, since gh takes a while to answer."""
        pool = ThreadPoolExecutor(1)
        self._ahead = pool.submit(self._find)
        pool.shutdown(wait=False)

    def read(self) -> Token | None:
        ahead, self._ahead = self._ahead, None
        return ahead.result() if ahead else self._find()

    def _find(self) -> Token | None:
        if not self.trusted:
            return None
        for name in self._variables:
            if secret := self.env.get(name, "").strip():
                return _checked(Token(secret, name))
        secret = self._ask_gh()
        return _checked(Token(secret, "gh auth token")) if secret else None

    def _ask_gh(self) -> str:
        try:
            done = subprocess.run(
                [self.env.get("GH_PATH") or "gh", "auth", "token", "--hostname", self.host],
                env=self.env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=15,
            )
        except (OSError, subprocess.TimeoutExpired):
            return ""
        return done.stdout.decode(errors="replace").strip() if done.returncode == 0 else ""


def _checked(token: Token) -> Token:
    # The HTTP library would refuse such a header with an error that quotes it.
    if not re.fullmatch(r"[!-~]+", token.secret):
        raise AuthError(
            f"The token from {token.source} holds spaces or other stray characters; set it again."
        )
    return token

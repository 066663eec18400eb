"""The cache on disk. It holds only what can be fetched again, so no trouble with it is ever an error."""

import hashlib
import logging
import re
import sqlite3
import zlib
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

import ciwatch
from ciwatch.model.clock import Clock
from ciwatch.model.errors import UsageError

T = TypeVar("T")

MAX_BYTES = 100_000_000
MAX_AGE = 14 * 86_400
_MAX_VALUE_BYTES = 2_000_000
_FILES = ("cache.sqlite3", "cache.sqlite3-wal", "cache.sqlite3-shm")
# The screen waits with it, so a write that meets another process's is given up.
_LOCK_WAIT = 0.05
_PRUNE_AFTER_BYTES = 5_000_000
_SET_UP = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA cache_size = -256;
    CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, written REAL, size INTEGER, value BLOB);
"""
_PRUNE = """
    DELETE FROM entries WHERE rowid IN (
        SELECT rowid
        FROM (SELECT rowid, written, sum(size) OVER (ORDER BY written DESC) AS total FROM entries)
        WHERE written < ? OR total > ?
    )
"""
# Neither a lock nor a full disk: the file itself is of no use.
_UNUSABLE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")
_CREDENTIAL = re.compile(rb"=(?:(?<=sig=)|(?<=ignature=)|(?<=token=))[\w%+/.~-]{8}")
_CLONE_TOKEN = re.compile(rb'"temp_clone_token": ?"[^"]*"')

log = logging.getLogger(__name__)


class Cache:
    def __init__(self, folder: Path | None, clock: Clock) -> None:
        """With no folder it keeps nothing."""
        self._folder = folder
        self._clock = clock
        self._connection: sqlite3.Connection | None = None
        self._unpruned = _PRUNE_AFTER_BYTES

    @property
    def is_on(self) -> bool:
        return self._folder is not None

    def read(self, key: bytes) -> bytes | None:
        oldest = self._clock.now() - MAX_AGE
        for (value,) in self._run("SELECT value FROM entries WHERE key = ? AND written >= ?", key, oldest):
            with suppress(zlib.error, TypeError):
                return zlib.decompress(value)
        return None

    def write(self, key: bytes, value: bytes) -> None:
        packed, now = zlib.compress(value, 1), self._clock.now()
        if len(packed) > _MAX_VALUE_BYTES:
            return
        self._run("REPLACE INTO entries VALUES (?, ?, ?, ?)", key, now, len(packed), packed)
        self._unpruned += len(packed)
        if self._unpruned >= _PRUNE_AFTER_BYTES:
            self._unpruned = 0
            self._run(_PRUNE, now - MAX_AGE, MAX_BYTES)

    def close(self) -> None:
        self._folder = None
        if self._connection:
            self._connection.close()

    def _run(self, statement: str, *values: object) -> Sequence[Any]:
        folder = self._folder
        if folder is None:
            return ()
        try:
            self._connection = self._connection or _connect(folder)
            return self._connection.execute(statement, values).fetchall()
        except (sqlite3.Error, OSError) as error:
            log.debug("cache: %s", error)
            name = getattr(error, "sqlite_errorname", "")
            if not name.startswith("SQLITE_BUSY"):
                self.close()
            if name.startswith(_UNUSABLE):
                with suppress(UsageError):
                    clear(folder)
            return ()


def _connect(folder: Path) -> sqlite3.Connection:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # SQLite gives its other two files the permissions of this one.
    path = folder / _FILES[0]
    path.touch(mode=0o600)
    path.chmod(0o600)
    connection = sqlite3.connect(path, timeout=_LOCK_WAIT, isolation_level=None)
    try:
        connection.executescript(_SET_UP)
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def clear(folder: Path) -> None:
    try:
        for name in _FILES:
            (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(
            f"Cannot clear the cache in {folder} ({error.strerror}); delete it by hand."
        ) from None


@cache
def _code_digest() -> str:
    """Any change to the code that made a value may change the value, a mended log rule above all."""
    digest, home = hashlib.sha256(ciwatch.__version__.encode()), Path(ciwatch.__file__).parent
    for package in ("model", "logs", "failures", "insight", "github", "lookups"):
        for path in sorted((home / package).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


class Shelf:
    """One token's part of the cache. Keys are hashed with the token, so no other can find them."""

    def __init__(self, cache: Cache, api_url: str, secret: str) -> None:
        self._cache = cache
        self._owner = f"{api_url}\0{secret}\0"
        self._secret = secret.encode()
        # Set when the token is replaced: an answer still on its way may be the next token's.
        self.is_closed = False
        self.has_refused_a_secret = False

    def _key(self, key: object, is_derived: bool) -> bytes:
        made_by = _code_digest() if is_derived else ""
        return hashlib.sha256(f"{self._owner}{made_by}{key!a}".encode()).digest()

    def get(self, key: object, kind: type[T], *, is_derived: bool = True) -> T | None:
        """What `is_derived` is found only by the code that made it."""
        value = self._cache.read(self._key(key, is_derived)) if self._cache.is_on else None
        try:
            return None if value is None else msgspec.msgpack.decode(value, type=kind)
        except (msgspec.DecodeError, UnicodeError):
            return None

    def put(self, key: object, value: object, *, is_derived: bool = True) -> None:
        if self.is_closed or not self._cache.is_on:
            return
        try:
            encoded = msgspec.msgpack.encode(value)
        except (OverflowError, UnicodeError):
            return
        if _CREDENTIAL.search(encoded) or self._holds_the_token(encoded):
            self.has_refused_a_secret = True
        else:
            self._cache.write(self._key(key, is_derived), encoded)

    def _holds_the_token(self, encoded: bytes) -> bool:
        return bool(self._secret) and self._secret in encoded

    async def once(self, key: object, kind: type[T], fetch: Callable[[], Awaitable[T]]) -> T:
        """For what never changes."""
        value = self.get(key, kind)
        if value is None:
            value = await fetch()
            self.put(key, value)
        return value


def without_clone_tokens(body: bytes) -> bytes:
    """GitHub puts one in its description of a private repository."""
    return _CLONE_TOKEN.sub(b'"temp_clone_token":null', body)

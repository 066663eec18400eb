"""The cache on disk. It holds only what can be fetched again, so no trouble with it is ever an error."""

import hashlib
import logging
import re
import sqlite3
import zlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

import ciwatch
from ciwatch.model.clock import DAY, Clock
from ciwatch.model.errors import UsageError

T = TypeVar("T")

MAX_BYTES = 100_000_000
MAX_AGE = 14 * DAY
# Marks a value that may hold text from any repository, and so is forgotten with each.
ANY_REPOSITORY = "*"
_MARK_BYTES = 8
_MAX_VALUE_BYTES = 2_000_000
# The name changes with the layout. A file of another layout is deleted and never opened.
FILE_NAME = "cache-2.sqlite3"
_ALL_FILES = "cache*.sqlite3*"
_PAGE_BYTES = 4096
# The rest of MAX_BYTES is left for the journal of the largest write.
_FILE_SHARE = 0.95
# The oldest entries go when this share of MAX_BYTES is in use, so that a write always finds room.
_PRUNED_SHARE = 0.85
_PRUNE_AFTER_SHARE = 0.02
# The screen waits with it, so a write that meets another process's is given up.
_LOCK_WAIT = 0.05
# On some network file systems every lock fails, and waiting for each would add up to seconds.
_LOCK_FAILURES_BEFORE_A_REST = 3
_LOCK_REST = 60.0

# SQLite's write-ahead log does not work on a network file system. A file that a power cut has damaged is
# made anew, so nothing waits for the disk.
_SET_UP = f"""
    PRAGMA page_size = {_PAGE_BYTES};
    PRAGMA journal_mode = TRUNCATE;
    PRAGMA synchronous = OFF;
    PRAGMA cache_size = -256;
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS entries (
        key BLOB PRIMARY KEY, token BLOB, repository BLOB, written REAL, size INTEGER, value BLOB
    );
    CREATE INDEX IF NOT EXISTS by_age ON entries (written, size);
    CREATE INDEX IF NOT EXISTS by_owner ON entries (token, repository);
"""
_USED_PAGES = "SELECT page_count - freelist_count FROM pragma_page_count, pragma_freelist_count"
# Deleted pages pass through the journal, so each statement takes only so many bytes.
_DELETE_SOME = """
    DELETE FROM entries WHERE rowid IN (
        SELECT rowid
        FROM (
            SELECT rowid, sum(size) OVER (ORDER BY written, rowid) - size AS bytes_before
            FROM (SELECT rowid, written, size FROM entries WHERE {condition} LIMIT 200)
        )
        WHERE bytes_before < ?
    )
"""
# Neither a lock nor a full disk: the file itself is of no use.
_UNUSABLE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")
_CREDENTIAL = re.compile(rb"=(?:(?<=sig=)|(?<=ignature=)|(?<=token=))[\w%+/.~-]{8}")
_CLONE_TOKEN = re.compile(rb'"temp_clone_token": ?"[^"]*"')

log = logging.getLogger(__name__)


class Cache:
    """The SQLite file. Each entry is marked with its token and repository, so that it can be forgotten."""

    def __init__(self, folder: Path | None, clock: Clock) -> None:
        """With no folder it keeps nothing."""
        self._folder = folder
        self._clock = clock
        self._connection: sqlite3.Connection | None = None
        self.is_on = folder is not None
        self._unpruned = MAX_BYTES
        self._lock_failures = 0
        self._resting_until = 0.0

    def read(self, key: bytes) -> bytes | None:
        oldest = self._clock.now() - MAX_AGE
        rows = self._run("SELECT value FROM entries WHERE key = ? AND written >= ?", key, oldest)
        for (value,) in rows or ():
            with suppress(zlib.error, TypeError):
                return zlib.decompress(value)
        return None

    def write(self, key: bytes, value: bytes, token: bytes, repository: bytes) -> None:
        packed, now = zlib.compress(value, 1), self._clock.now()
        if len(packed) > _MAX_VALUE_BYTES:
            return
        self._unpruned += len(packed) + _PAGE_BYTES
        if self._unpruned >= MAX_BYTES * _PRUNE_AFTER_SHARE:
            self._unpruned = 0
            self._prune(now)
        self._run(
            "REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?)", key, token, repository, now, len(packed), packed
        )

    def delete(self, token: bytes, repository: bytes | None) -> None:
        """Delete what the token read of the repository, or of all. If that fails, delete the whole file."""
        deleted: int | None = 1
        while deleted:
            deleted = self._delete_some(
                "token = ? AND repository = coalesce(?, repository)", token, repository
            )
        if deleted is None and self._folder:
            self.close()
            with suppress(UsageError):
                clear(self._folder)

    def close(self) -> None:
        self.is_on = False
        if self._connection:
            self._connection.close()

    def _prune(self, now: float) -> None:
        """Delete what has expired, and then the oldest entries until there is room."""
        while self._delete_some("written < ?", now - MAX_AGE):
            pass
        while self._used_bytes() > MAX_BYTES * _PRUNED_SHARE and self._delete_some("1 ORDER BY written"):
            pass

    def _delete_some(self, condition: str, *values: object) -> int | None:
        """Delete a few entries that meet the condition. Return their number, or None if that failed."""
        batch_bytes = MAX_BYTES * _PRUNE_AFTER_SHARE / 2
        if self._run(_DELETE_SOME.format(condition=condition), *values, batch_bytes) is None:
            return None
        rows = self._run("SELECT changes()")
        return int(rows[0][0]) if rows else None

    def _used_bytes(self) -> int:
        """Return the size of the pages in use, which small entries make far larger than their own."""
        rows = self._run(_USED_PAGES)
        return int(rows[0][0]) * _PAGE_BYTES if rows else 0

    def _run(self, statement: str, *values: object) -> list[Any] | None:
        """Return the statement's rows, or None if it was not carried out."""
        if self._folder is None or not self.is_on or self._clock.monotonic() < self._resting_until:
            return None
        try:
            self._connection = self._connection or _connect(self._folder)
            rows = self._connection.execute(statement, values).fetchall()
        except (sqlite3.Error, OSError) as error:
            log.debug("cache: %s", error)
            self._handle_failure(getattr(error, "sqlite_errorname", ""), self._folder)
            return None
        # Reads may work while every write meets a lock.
        if not statement.startswith("SELECT"):
            self._lock_failures = 0
        return rows

    def _handle_failure(self, name: str, folder: Path) -> None:
        if name.startswith("SQLITE_BUSY"):
            self._lock_failures += 1
            if self._lock_failures >= _LOCK_FAILURES_BEFORE_A_REST:
                self._resting_until = self._clock.monotonic() + _LOCK_REST
            return
        self.close()
        if name.startswith(_UNUSABLE):
            with suppress(UsageError):
                clear(folder)


def _connect(folder: Path) -> sqlite3.Connection:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for other in folder.glob(_ALL_FILES):
        if not other.name.startswith(FILE_NAME):
            other.unlink(missing_ok=True)
    # SQLite gives its journal the permissions of this file.
    path = folder / FILE_NAME
    path.touch(mode=0o600)
    path.chmod(0o600)
    connection = sqlite3.connect(path, timeout=_LOCK_WAIT, isolation_level=None)
    try:
        connection.executescript(_SET_UP)
        connection.execute(f"PRAGMA max_page_count = {int(MAX_BYTES * _FILE_SHARE) // _PAGE_BYTES}")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def clear(folder: Path) -> None:
    try:
        for path in folder.glob(_ALL_FILES):
            path.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(
            f"Cannot clear the cache in {folder} ({error.strerror}); delete it by hand."
        ) from None


@cache
def _code_digest() -> str:
    """Return a hash of all of ciwatch's source, since any change to it may change a derived value."""
    digest, home = hashlib.sha256(ciwatch.__version__.encode()), Path(ciwatch.__file__).parent
    for path in sorted(home.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


class TokenCache:
    """One token's part of the cache. Keys are hashed with the token, so no other can find them."""

    def __init__(self, cache: Cache, api_url: str, secret: str) -> None:
        self._cache = cache
        self._owner = f"{api_url}\0{secret}\0"
        self._secret = secret.encode()
        # Set when the token is replaced: an answer still on its way may be the next token's.
        self.is_closed = False
        self.has_refused_a_secret = False
        self._forgotten: set[str] = set()

    def _key(self, key: object, expires_with_code: bool) -> bytes:
        made_by = _code_digest() if expires_with_code else ""
        return hashlib.sha256(f"{self._owner}{made_by}{key!a}".encode()).digest()

    def _mark(self, repository: str) -> bytes:
        return hashlib.sha256(f"{self._owner}{repository.lower()!a}".encode()).digest()[:_MARK_BYTES]

    def forget_token(self) -> None:
        """Delete all that was read with this token, since GitHub has refused it, and store no more."""
        self.is_closed = True
        self._cache.delete(self._mark(""), None)

    def forget(self, repository: str) -> None:
        """Delete all that was read of a repository, since GitHub has refused it, and store no more of it."""
        if repository.lower() not in self._forgotten:
            self._forgotten.add(repository.lower())
            for name in (repository, ANY_REPOSITORY):
                self._cache.delete(self._mark(""), self._mark(name))

    def get(self, key: object, kind: type[T], *, expires_with_code: bool = True) -> T | None:
        """Return the cached value. Derived values expire when ciwatch's source changes."""
        value = self._cache.read(self._key(key, expires_with_code)) if self._cache.is_on else None
        try:
            return None if value is None else msgspec.msgpack.decode(value, type=kind)
        except (msgspec.DecodeError, UnicodeError):
            return None

    def put(self, key: object, value: object, repository: str, *, expires_with_code: bool = True) -> None:
        """Store a value until it expires, or until the repository that it is from is forgotten."""
        if self.is_closed or not self._cache.is_on or repository.lower() in self._forgotten:
            return
        try:
            encoded = msgspec.msgpack.encode(value)
        except (OverflowError, UnicodeError):
            return
        if _CREDENTIAL.search(encoded) or self._holds_the_token(encoded):
            self.has_refused_a_secret = True
        else:
            self._cache.write(
                self._key(key, expires_with_code), encoded, self._mark(""), self._mark(repository)
            )

    def _holds_the_token(self, encoded: bytes) -> bool:
        return bool(self._secret) and self._secret in encoded

    async def once(self, key: object, kind: type[T], repository: str, fetch: Callable[[], Awaitable[T]]) -> T:
        """Return the cached value, or else fetch and store it. It is for values that never change."""
        value = self.get(key, kind)
        if value is None:
            value = await fetch()
            self.put(key, value, repository)
        return value


def without_clone_tokens(body: bytes) -> bytes:
    """Return the body without the clone token that GitHub adds for a private repository."""
    return _CLONE_TOKEN.sub(b'"temp_clone_token":null', body)

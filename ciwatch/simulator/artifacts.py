"""A scene's artifacts: real, repeatable bytes with their true digests."""

import functools
import hashlib
import io
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from ciwatch.simulator.messages import Stream
from ciwatch.simulator.tracking import Tracked

HUGE = 314 * 1024 * 1024
# Hashing these would delay the first listing by seconds. A test holds them to the bytes.
KNOWN_DIGESTS = {
    HUGE: "d28e6bd193907424c9b877a313c530f2d64b0f660cca5dd8be08fb1a6a68d970",
    HUGE + 4096: "891a1f30025f5d6ca74c7e6273c849466e0c42e9431d77c2f8b21a4e5f4ac5fb",
}


@dataclass(eq=False)
class SimulatedArtifact(Tracked):
    """A run's artifact: a zip of `files`, `content` as it is, or a streamed zip of exactly `size` bytes."""

    id: int
    name: str
    at: float
    files: Mapping[str, str | bytes] | None = None
    content: bytes | None = None
    size: int | None = None
    expired: bool = False
    digest: Literal["true", "wrong"] | None = "true"
    content_type: str | None = None

    def body(self) -> bytes | Stream:
        if self.content is not None:
            return self.content
        if self.size is not None:
            return Stream(functools.partial(filler_zip, self.size), self.size)
        return zipped({"report.txt": f"{self.name}\n"} if self.files is None else self.files)

    def served_size(self) -> int:
        body = self.body()
        return len(body) if isinstance(body, bytes) else body.size or 0

    def served_digest(self) -> str | None:
        if self.digest is None:
            return None
        body = b"other bytes" if self.digest == "wrong" else self.body()
        if isinstance(body, bytes):
            return f"sha256:{hashlib.sha256(body).hexdigest()}"
        size = self.served_size()
        return f"sha256:{KNOWN_DIGESTS.get(size) or filler_digest(size)}"


def zipped(files: Mapping[str, str | bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name, (2026, 1, 1, 0, 0, 0)), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


@functools.cache
def filler_digest(size: int) -> str:
    digest = hashlib.sha256()
    for chunk in filler_zip(size):
        digest.update(chunk)
    return digest.hexdigest()


def filler_zip(size: int) -> Iterator[bytes]:
    """Yield the chunks of a valid zip of exactly `size` bytes.

    zipfile could neither hit the size nor give the same bytes on every Python.
    """
    name = b"results.txt"
    # Version 2.0, the sizes follow the data, stored, midnight on 1 January 2026.
    common = struct.pack("<5H", 20, 8, 0, 0, 0x5C21)
    head = b"PK\3\4" + common + struct.pack("<3I2H", 0, 0, 0, len(name), 0) + name
    length = size - len(head) - 16 - (46 + len(name)) - 22
    if length < 0:
        raise ValueError(f"no zip is as small as {size} bytes")
    yield head
    block = "".join(f"case {number:05} of build {size}: passed\n" for number in range(2000)).encode()
    crc = 0
    for offset in range(0, length, len(block)):
        chunk = block[: length - offset]
        crc = zlib.crc32(chunk, crc)
        yield chunk
    sizes = struct.pack("<3I", crc, length, length)
    entry = b"PK\1\2\x14\0" + common + sizes + struct.pack("<5H2I", len(name), 0, 0, 0, 0, 0, 0) + name
    end = b"PK\5\6" + struct.pack("<4H2IH", 0, 0, 1, 1, len(entry), len(head) + length + 16, 0)
    yield b"PK\7\x08" + sizes + entry + end

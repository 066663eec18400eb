"""Turns the bytes of a log, a report or a source file into text."""

import codecs
from collections.abc import Iterable, Iterator
from itertools import chain

# Enough for a byte-order mark or an XML declaration, and too little for any markup that the file quotes.
_HEAD_BYTES = 128


def decode(chunks: Iterable[bytes], *, is_xml: bool = False) -> Iterator[str]:
    """Yield the text of a file, without its byte-order mark. Undecodable bytes become U+FFFD.

    The text is UTF-8, unless a byte-order mark or, with `is_xml`, the declaration names another encoding.
    """
    # Most runs decode no file, and the import would slow every start.
    from w3lib.encoding import html_encoding

    chunks = iter(chunks)
    first = next(chunks, b"")
    encoding = html_encoding(None if is_xml else "text/plain; charset=utf-8", first[:_HEAD_BYTES])
    texts = codecs.iterdecode(chain([first], chunks), encoding, "replace")
    yield next(texts, "").removeprefix("\ufeff")
    yield from texts

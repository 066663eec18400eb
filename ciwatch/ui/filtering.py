"""Filters rows by the words that the user types."""

from msgspec import Struct


class TextFilter(Struct, kw_only=True):
    """The words that a tab is filtered by. Several tabs can share one."""

    words: str = ""


def has_words(text: str, words: str) -> bool:
    text = text.casefold()
    return all(word in text for word in words.casefold().split())

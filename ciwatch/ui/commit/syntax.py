"""Colours source lines, with the roles that every theme has."""

from functools import lru_cache

from ciwatch.wording.marks import Span

_ROLES = (
    ("Comment", "muted"),
    ("Keyword", "accent"),
    ("Literal.String", "passed"),
    ("Literal.Number", "warning"),
    ("Name.Function", "strong"),
)


@lru_cache(maxsize=8)
def highlighted(path: str, lines: tuple[str, ...]) -> list[list[Span]]:
    from pygments.lexers import find_lexer_class_for_filename

    lexer = find_lexer_class_for_filename(path)
    if lexer is None:
        return [[(line, "")] for line in lines]
    result: list[list[Span]] = [[]]
    for token, text in lexer(stripnl=False, ensurenl=False).get_tokens("\n".join(lines)):
        role = next((role for kind, role in _ROLES if str(token).startswith(f"Token.{kind}")), "")
        first, *rest = text.split("\n")
        result[-1].append((first, role))
        result += [[(part, role)] for part in rest]
    return result

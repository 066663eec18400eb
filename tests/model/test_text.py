import random
import unicodedata

import pytest
from rich.cells import cell_len

from ciwatch.model.files import claim_name, safe_name
from ciwatch.model.text import clean, clean_block, to_ascii, without_markup
from tests.support.scenes import HOSTILE, HOSTILE_AS_TEXT


def test_markup_stays_and_control_sequences_go():
    assert clean(HOSTILE) == HOSTILE_AS_TEXT


def test_an_unterminated_sequence_hides_no_later_line():
    assert clean_block("a\x1b]0;title\r\nb\tc") == "a\nb   c"


def test_no_input_leaves_a_control_character():
    chance = random.Random(1)
    alphabet = [*map(chr, range(160)), *"\x1b[]\\;" * 20, "\u202e", "\u2066", "\ud800", "é", "\u2028"]
    for _ in range(2000):
        text = clean("".join(chance.choices(alphabet, k=30)))
        assert not {unicodedata.category(each) for each in text} & {"Cc", "Cs", "Cf", "Zl"}


@pytest.mark.parametrize("text", ["✓ 日本語 ✗", "🐍 café │ ━━─", "╭─╮▄"])
def test_ascii_keeps_the_width(text):
    assert to_ascii(text).isascii()
    assert len(to_ascii(text)) == cell_len(text)


@pytest.mark.parametrize(
    ("name", "safe"),
    [
        ("../../etc/passwd", "_._.._etc_passwd"),
        (".envrc", "_envrc"),
        ("-rf", "_rf"),
        ("a: b / c", "a_ b _ c"),
        ("NUL.txt", "_NUL.txt"),
        ("", "_"),
        ("é" * 300, "é" * 100),
    ],
)
def test_a_saved_name_is_one_visible_file(name, safe):
    assert safe_name(name) == safe


def test_a_taken_name_gets_a_number(tmp_path):
    (tmp_path / "a.tar.gz").symlink_to(tmp_path / "elsewhere")
    assert [claim_name(tmp_path, "a.tar.gz").name for _ in range(2)] == ["a-2.tar.gz", "a-3.tar.gz"]
    assert not (tmp_path / "elsewhere").exists()


def test_an_apps_markdown_is_reduced_to_its_words():
    text = "## Bad\n\n\n\n**3** [bugs](https://a.example) in List<int><img src=x> ![badge](b.svg)"
    assert without_markup(text) == "Bad\n\n3 bugs in List<int>"


def test_ascii_makes_no_markdown_out_of_other_characters():
    assert not set(to_ascii("".join(map(chr, range(0x80, 0x2000))))) & set("`<[")

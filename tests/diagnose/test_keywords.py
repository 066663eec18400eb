import pytest

from ciwatch.diagnose.keywords import blocks_with
from tests.support.logs import open_log

LINES = 50_000


@pytest.mark.parametrize(
    ("start", "stop"), [(0, LINES), (19_999, 20_001), (20_001, 45_000), (30_000, 39_000), (7, 7)]
)
def test_only_blocks_with_a_keyword_are_given_and_each_once(tmp_path, start, stop):
    printed = {3: "FAIL", 19_999: "FAIL", 20_000: "FAIL", 33_000: "error", 41_000: "FAIL"}
    content = "".join(f"{printed.get(number, 'a line of harmless chatter')}\n" for number in range(LINES))
    with open_log(tmp_path, content) as log:
        for keyword in (b"AIL", b"rror"):
            expected = [(first, block) for first, block in log.blocks(start, stop) if keyword in block]
            assert list(blocks_with(log, [keyword], start, stop)) == expected

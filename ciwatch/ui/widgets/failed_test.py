"""Draws a failed test on one line of a list."""

from ciwatch.model.failed_tests import FailedTest
from ciwatch.ui.lines import cut_middle, padded
from ciwatch.wording import failures
from ciwatch.wording.marks import Span


def spans_of_test(
    test: FailedTest, label: Span, label_width: int, name_width: int, *, with_message: bool
) -> list[Span]:
    name = padded(cut_middle(failures.name_of(test, name_width), name_width), name_width)
    message = [(f"  {failures.message_of(test)}", "muted")] if with_message else []
    return [(padded(label[0], label_width), label[1]), (name, ""), *message]

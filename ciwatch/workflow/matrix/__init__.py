"""Finds a run's matrices, which the API does not give: in its workflow file, or else in its jobs' names.

The result is a `family` for each matrix. `declared.find_families` builds those that the file spells out,
and passes the other jobs to `inference.infer`, which guesses in these steps:

1. `stems` parses each name into a stem and values, with the vocabulary in `words`.
2. `grouping` groups the names by stem, and `repetition` finds groups that the vocabulary misses.
3. `fields` cuts a group's names at their separators, and `alignment` lines the fields up in columns.
4. `phrases` splits each column into constant words and axes.
5. `inference` assembles the family, and `naming` names its axes after the file's keys.

Afterwards, `pattern` can say which of a family's values explains its failures.

A declared family has the file's keys as axes and its values in the file's order. In a name, `&&`, `||`, `==`,
`!=`, `!`, `format`, `join`, `contains`, `startsWith` and `endsWith` are evaluated, and a context other than
`matrix` matches any text. An unquoted `3.10` is `3.1`, as on GitHub. A matrix that calls a reusable workflow
has exact axes, and the called jobs' are guessed. The file is untrusted, so a matrix is guessed past 4,096
combinations before `exclude` or 256 after, or past the file's budget of 10,000 jobs.

In a guess, values are what follows the first bracket or separator, and any word of the vocabulary: systems,
architectures, compilers, versions, shards, `key=value` and a few more. Jobs are one family when they:

- have one stem, or equal names (shown as `#1`, `#2`);
- differ in one word of the stem and run over the same values (`otel-api 3.12`, `otel-sdk 3.12`);
- have an unknown word where others have a value (`wheels on auto`, `wheels on aarch64`);
- share their last two words, six or more of them (`dns alpine smoke tests`, `tls debian smoke tests`); or
- hold nearly every combination of some words (`test_red_fast`, `test_red_slow`, `test_blue_fast`).

Different tasks stay apart, as do different names before GitHub's own brackets, a few jobs that only share a
word (`Check mypy`, `Check ruff`), and the unexpanded name of a skipped matrix.

A name with values missing or to spare is matched to the commonest shape, by value and then by kind of value.
A field is cut further only if its pieces recombine. Constant words become the title, axes that always vary
together merge, and 3.9 sorts before 3.10. An axis is named by `key=value`, or by the one key in the file's
matrix that has its values.
"""

from ciwatch.workflow.matrix.declared import find_families
from ciwatch.workflow.matrix.family import Axis, Family, Inference, Member
from ciwatch.workflow.matrix.inference import infer
from ciwatch.workflow.matrix.pattern import describe_pattern
from ciwatch.workflow.matrix.words import kind_of, natural_key

__all__ = [
    "Axis",
    "Family",
    "Inference",
    "Member",
    "describe_pattern",
    "find_families",
    "infer",
    "kind_of",
    "natural_key",
]

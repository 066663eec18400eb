"""Whose fault a failure is. Each blame needs evidence of its own, and every doubt gives `unknown`.

`fetch/evidence.py` gathers a job's `JobEvidence`, `rules.py` judges each of its failures, and
`judgement.py` sums those results over the jobs of a cause. Nothing here fetches or makes sentences.

To add a rule, extend that blame's function in `rules.py`; what rules out `pr` goes into `objections.py`. Give
it a `ReasonKind` in `reasons.py`, a sentence in `wording/blame.py` and a story in `tests/blame/stories.py`.
For new evidence, add a field to `JobEvidence`, fill it in `fetch/evidence.py`, and return `WAITING` until it
is there.
"""

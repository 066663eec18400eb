"""Whose fault a failure is. Each blame needs evidence of its own, and every doubt gives `unknown`.

`fetch/evidence.py` gathers a job's `JobEvidence`, `rules.py` judges each of its failures, and
`judgement.py` sums those results over the jobs of a cause. Nothing here fetches or makes sentences.
"""

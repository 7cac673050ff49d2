"""How often extracted values are right: `score` marks one record, and a `Summary` adds up a data set.

A value is one string, number or boolean of JSON data, at any depth. Null and a blank string are absent.

- right: given, and expected at that place.
- wrong: given, and not right.
- invented: wrong, and not in the source text. It is a part of `wrong`.
- missed: expected, and not given rightly. So a value in place of another is one wrong and one missed.
"""

from nimkit_jobs.scoring.counts import Counts, Mark, Score
from nimkit_jobs.scoring.marking import score, score_failure
from nimkit_jobs.scoring.summary import Interval, Summary

__all__ = ["Counts", "Interval", "Mark", "Score", "Summary", "score", "score_failure"]

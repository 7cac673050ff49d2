"""Testing an assistant like software: cases, what they expect, and how often they pass."""

from nimkit_jobs.evaluation.cases import read_cases
from nimkit_jobs.evaluation.junit import junit_xml
from nimkit_jobs.evaluation.run import run_cases

__all__ = ["junit_xml", "read_cases", "run_cases"]

"""Scores as JUnit XML, which CI systems show."""

from __future__ import annotations

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from nimkit_jobs.evaluation.run import PassRate

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit_xml(name: str, scores: Sequence[PassRate], min_pass_rate: float) -> bytes:
    failed = [score for score in scores if not score.reaches(min_pass_rate)]
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=name, tests=str(len(scores)), failures=str(len(failed)), errors="0")
    for score in scores:
        case = SubElement(suite, "testcase", classname=name, name=score.name, time=f"{score.seconds:.3f}")
        if not score.reaches(min_pass_rate):
            failure = SubElement(case, "failure", message=f"{score.passed} of {score.runs} runs passed")
            failure.text = "\n".join(dict.fromkeys(score.failures))
    indent(root)
    return _NOT_IN_XML.sub("\ufffd", tostring(root, encoding="unicode")).encode()

"""One contender on one set's rows, and the table of such runs."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from nimkit_jobs.scoring import Score, Summary, score, score_failure

from ..markdown import table
from .contenders import Answer
from .recorder import Meter
from .rows import Question, Row

_HEADER = (
    "Set",
    "Rows",
    "Examples",
    "Contender",
    "Right",
    "Wrong",
    "Missed",
    "F1 (95% interval)",
    "Failed calls",
    "Prompt tokens a row",
    "Output tokens a row",
    "Right per 100 output tokens",
)


@dataclass(frozen=True)
class Run:
    contender: str
    questions: list[Question]
    answers: list[Answer]
    meter: Meter

    @property
    def set(self) -> str:
        return self.questions[0].row.set

    @property
    def examples(self) -> int:
        return max(len(question.examples) for question in self.questions)

    @cached_property
    def summary(self) -> Summary:
        scores = [_score(question.row, answer) for question, answer in zip(self.questions, self.answers, strict=True)]
        return Summary(scores, self.meter.prompt_tokens, self.meter.output_tokens)

    def as_json(self) -> dict[str, Any]:
        rows = [
            {"id": question.row.id, **asdict(answer), **asdict(marked.counts)}
            for question, answer, marked in zip(self.questions, self.answers, self.summary.scores, strict=True)
        ]
        return {
            "set": self.set,
            "examples": self.examples,
            "contender": self.contender,
            **asdict(self.summary.counts),
            "f1": self.summary.counts.f1,
            "wholly_right": self.summary.wholly_right,
            **asdict(self.meter),
            "fields": {field: asdict(counts) for field, counts in self.summary.fields.items()},
            "rows": rows,
        }


def _score(row: Row, answer: Answer) -> Score:
    if answer.error:
        return score_failure(row.expected, also_right=row.also_right)
    return score(row.expected, answer.value, row.text, also_right=row.also_right)


def as_table(runs: list[Run]) -> str:
    return table(_HEADER, map(cells, runs))


def cells(run: Run) -> list[object]:
    summary = run.summary
    counts = summary.counts
    rows = len(run.questions)
    return [
        run.set,
        rows,
        run.examples,
        run.contender,
        counts.right,
        counts.wrong,
        counts.missed,
        _f1(summary),
        summary.failed,
        round(summary.prompt_tokens / rows),
        round(summary.output_tokens / rows),
        f"{100 * counts.right / summary.output_tokens:.1f}" if summary.output_tokens else "-",
    ]


def _f1(summary: Summary) -> str:
    f1, interval = summary.counts.f1, summary.f1_interval
    if f1 is None:
        return "-"
    if interval is None:
        return f"{f1:.2f}"
    return f"{f1:.2f} ({interval.low:.2f} to {interval.high:.2f})"

"""A campus assistant: an answer type, two tools, and the session that joins them. The campus is made up."""

import json
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, Field, model_validator

import nimkit

KNOWLEDGE = json.loads(Path(__file__).with_name("knowledge.json").read_text(encoding="utf-8"))

SYSTEM = """You answer questions about the campus, using only what the tools return.
Search once for each thing that the question is about. Never guess a date: ask the date tool.
If the tools do not have the answer, use the status not_found and say what is missing."""

Weekday = Literal["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]


class Answer(BaseModel):
    status: Literal["answered", "not_found", "needs_clarification"]
    answer: str = Field(description="One or two sentences for the student.")
    category: Literal["places", "clubs", "services", "other"]
    items: list[str] = Field(description="The names of the things that the answer is about.")
    missing: list[str] = Field(description="What would be needed to answer; empty if answered.")
    sources: list[str] = Field(description="The ids of the entries that were used.")

    @model_validator(mode="after")
    def is_grounded(self) -> Self:
        if self.status == "answered" and not self.sources:
            raise ValueError("an answered question must name its sources")
        if self.status != "answered" and not self.missing:
            raise ValueError("say in `missing` what is lacking")
        if unknown := set(self.sources) - {entry["id"] for entry in KNOWLEDGE}:
            raise ValueError(f"these sources do not exist: {sorted(unknown)}")
        return self


def search(query: str) -> list[dict[str, str]]:
    """Look something up in the campus handbook.

    Args:
        query: The name of a place, club or service.
    """
    return [entry for entry in KNOWLEDGE if entry["id"] in query.lower()]


def next_date(weekday: Weekday) -> date:
    """The date of the next such weekday, today included."""
    today = date.today()
    return today + timedelta((get_args(Weekday).index(weekday) - today.weekday()) % 7)


def give_up(error: nimkit.NimkitError) -> Answer:
    return Answer(
        status="needs_clarification",
        answer="I could not work that out. Please ask it another way.",
        category="other",
        items=[],
        missing=["a simpler question"],
        sources=[],
    )


def start(client: nimkit.Client | nimkit.AsyncClient, **options: Any) -> Any:
    return client.session(Answer, system=SYSTEM, tools=[search, next_date], fallback=give_up, **options)

"""The order of the calls.

Each slot of llama.cpp has its own prompt cache. Were one task spread over all slots, each would read its schema and
examples anew. So a lane keeps to one task, and then helps with the task that has the most rows left.
"""

from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from .rows import Question

T = TypeVar("T")


def in_lanes(ask: Callable[[Question], T], questions: list[Question], lanes: int) -> list[T]:
    """The answers, in the order of the questions."""
    by_task: defaultdict[str, deque[int]] = defaultdict(deque)
    for position, question in enumerate(questions):
        by_task[question.row.task].append(position)
    tasks = list(by_task.values())
    answers: dict[int, T] = {}

    def lane(number: int) -> None:
        waiting = tasks[number % len(tasks)]
        while any(tasks):
            try:
                position = waiting.popleft()
            except IndexError:
                waiting = max(tasks, key=len)
            else:
                answers[position] = ask(questions[position])

    with ThreadPoolExecutor(lanes) as threads:
        list(threads.map(lane, range(lanes)))
    return [answers[position] for position in range(len(questions))]

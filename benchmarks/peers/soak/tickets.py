"""The work: each prompt names a ticket, whose only right answer follows from its number."""

import json
import re
from random import Random
from typing import Any, Literal

from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field

from nimkit_mock import DAMAGE, Fault
from nimkit_mock.damage import Answer

FAULT_RATE = DAMAGE_RATE = 0.05

# A busy server makes a whole batch pause, so those faults are the rarer ones.
_FAULTS = ("429", "503", "html_504", "degraded", *("500", "reset", "cut", "error_event", "stall", "202") * 6)
_DAMAGE = sorted(kind for kind, damage in DAMAGE.items() if kind != damage.outcome)
_TICKET = re.compile(r"T-(\d+)\b")
_dice = Random(0)


class Ticket(BaseModel):
    ticket: str
    quantity: int = Field(ge=1)
    price: float
    status: Literal["open", "paid", "sent"]
    rush: bool
    lots: list[int]


# Written out, and checked by a validator that nimkit does not use.
_PROPERTIES = {
    "ticket": {"type": "string"},
    "quantity": {"type": "integer", "minimum": 1},
    "price": {"type": "number"},
    "status": {"enum": ["open", "paid", "sent"]},
    "rush": {"type": "boolean"},
    "lots": {"type": "array", "items": {"type": "integer"}},
}
SCHEMA = {"type": "object", "properties": _PROPERTIES, "required": list(_PROPERTIES), "additionalProperties": False}
conforms = Draft202012Validator(SCHEMA).is_valid


def prompt(number: int) -> str:
    return f"Look up ticket T-{number}."


def answer(number: int) -> dict[str, Any]:
    return {
        "ticket": f"T-{number}",
        "quantity": 1 + number % 97,
        "price": number % 1000 / 4,
        "status": ("open", "paid", "sent")[number % 3],
        "rush": number % 2 == 0,
        "lots": [number + lot for lot in range(number % 5)],
    }


def respond(body: dict[str, Any]) -> Any:
    """The mock's side. Retries and repairs take their chances like any request."""
    found = (_TICKET.search(message["content"]) for message in body["messages"] if message["role"] == "user")
    right = answer(int(next(filter(None, found))[1]))
    text, roll = json.dumps(right), _dice.random()
    if roll < FAULT_RATE:
        return Fault(_dice.choice(_FAULTS), seconds=0.2, reply=text)
    if roll < FAULT_RATE + DAMAGE_RATE:
        other = json.dumps(right | {"quantity": right["quantity"] + 1})
        good = Answer(text, json.dumps(SCHEMA), conforms, lambda: other, room=4096)
        for kind in _dice.sample(_DAMAGE, len(_DAMAGE)):
            if (spoilt := DAMAGE[kind].spoil(good)) is not None:
                return spoilt
    return text

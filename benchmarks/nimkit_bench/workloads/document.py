"""A shipping document of more than 40 definitions, with a rule that no schema can express."""

from __future__ import annotations

from random import Random
from typing import Any

from nimkit_bench.workloads.shapes import FLAG, TEXT, Example, Schema, list_of, one_of, record, ref, whole
from nimkit_bench.workloads.words import CITIES, PARTS, PEOPLE

_CHOICES = {
    "carrier": ["road", "rail", "sea", "air"],
    "speed": ["economy", "standard", "express"],
    "terms": ["EXW", "FOB", "CIF", "DAP"],
    "wrap": ["box", "crate", "pallet"],
    "hazard": ["none", "flammable", "toxic"],
    "purpose": ["sale", "gift", "return"],
    "payer": ["sender", "receiver"],
    "method": ["card", "transfer", "cash"],
    "currency": ["EUR", "USD", "JPY"],
}
_NUMBERS = ["dock", "days", "length", "width", "height", "kilos", "tariff", "due"]
_FLAGS = ["tracked", "signed", "fragile", "cooled", "declared", "insured"]
_PLACES = ["origin", "destination"]
_NAMES = ["sender", "receiver", "broker"]

_SECTIONS = {
    "parties": ["sender", "receiver"],
    "route": ["origin", "destination", "dock"],
    "service": ["carrier", "speed", "days", "tracked", "signed"],
    "size": ["length", "width", "height", "kilos"],
    "handling": ["wrap", "hazard", "fragile", "cooled"],
    "customs": ["broker", "terms", "purpose", "tariff", "declared"],
    "payment": ["payer", "method", "currency", "due", "insured"],
}


def _refs(*names: str) -> Schema:
    return record(**{name: ref(name) for name in names})


_DEFINITIONS = {
    **{name: one_of(values) for name, values in _CHOICES.items()},
    **{name: {"type": "integer"} for name in _NUMBERS},
    **dict.fromkeys(_FLAGS, FLAG),
    **dict.fromkeys([*_PLACES, *_NAMES, "part"], TEXT),
    **{name: _refs(*fields) for name, fields in _SECTIONS.items()},
    "amount": whole(1, 999),
    "line": _refs("part", "amount"),
    "lines": list_of(ref("line"), minItems=1, maxItems=5),
    "total": {**whole(1, 4995), "description": "The sum of the lines' amounts"},
}
SHIPMENT = {**_refs(*_SECTIONS, "lines", "total"), "$defs": _DEFINITIONS}


def shipment(draw: Random) -> Example:
    facts: dict[str, object] = {
        **{name: draw.choice(values) for name, values in _CHOICES.items()},
        **{name: draw.randint(1, 99) for name in _NUMBERS},
        **{name: draw.random() < 0.5 for name in _FLAGS},
        **{name: draw.choice(CITIES) for name in _PLACES},
        **{name: draw.choice(PEOPLE) for name in _NAMES},
    }
    amounts = {part: draw.randint(1, 99) for part in draw.sample(PARTS, 3)}
    notes = [f"{name} {_in_words(value)}" for name, value in facts.items()]
    draw.shuffle(notes)
    goods = ", ".join(f"{part} {amount}" for part, amount in amounts.items())
    answer = {
        **{section: {name: facts[name] for name in fields} for section, fields in _SECTIONS.items()},
        "lines": [{"part": part, "amount": amount} for part, amount in amounts.items()],
        "total": sum(amounts.values()),
    }
    return f"Fill in the shipping document from these notes: {', '.join(notes)}. Lines, in order: {goods}.", answer


def _in_words(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value)


def total_is_the_sum(document: dict[str, Any]) -> str | None:
    total = sum(line["amount"] for line in document["lines"])
    if document["total"] == total:
        return None
    return f"total is {document['total']}, but the amounts add up to {total}"

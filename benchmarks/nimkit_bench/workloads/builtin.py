"""The built-in workloads. Each draws an answer at random and writes the prompt from it, so the answer is known."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from random import Random
from typing import Any

from nimkit.schema import contract_for
from nimkit.types.messages import as_messages
from nimkit_bench.workloads.document import SHIPMENT, shipment, total_is_the_sum
from nimkit_bench.workloads.shapes import FLAG, TEXT, Example, Schema, list_of, one_of, record, ref, whole
from nimkit_bench.workloads.task import Task, Workload
from nimkit_bench.workloads.words import CITIES, PARTS, PEOPLE

_VARIANTS = 1024

_ORDER = record(customer=TEXT, part=TEXT, quantity=whole(1, 999), urgent=FLAG)


def _order(draw: Random) -> Example:
    customer, part, quantity = draw.choice(PEOPLE), draw.choice(PARTS), draw.randint(2, 999)
    urgent = draw.random() < 0.5
    prompt = f"{customer} orders the part {part}, {quantity} of them. It is {'urgent' if urgent else 'not urgent'}."
    return f"Record this order. {prompt}", {"customer": customer, "part": part, "quantity": quantity, "urgent": urgent}


_BOOKING = record(
    guest=record(name=TEXT, home=record(city=TEXT, postcode={"type": "string", "pattern": "^[0-9]{5}$"})),
    stay=record(nights=whole(1, 30), room=record(floor=whole(1, 40), balcony=FLAG)),
)


def _booking(draw: Random) -> Example:
    name, city, postcode = draw.choice(PEOPLE), draw.choice(CITIES), str(draw.randint(10_000, 99_999))
    nights, floor, balcony = draw.randint(2, 30), draw.randint(1, 40), draw.random() < 0.5
    prompt = (
        f"Record this booking. {name}, who lives in {city} at postcode {postcode}, stays {nights} nights "
        f"on floor {floor}, in a room {'with' if balcony else 'without'} a balcony."
    )
    guest = {"name": name, "home": {"city": city, "postcode": postcode}}
    return prompt, {"guest": guest, "stay": {"nights": nights, "room": {"floor": floor, "balcony": balcony}}}


_LABELS = {
    "queue": [
        f"{area}_{topic}"
        for area in ("billing", "login", "search", "upload", "export", "mobile", "email", "api")
        for topic in ("outage", "slowness", "question", "request", "bug", "complaint")
    ],
    "priority": ["lowest", "low", "normal", "high", "highest"],
    "channel": ["phone", "chat", "mail", "forum", "letter", "visit"],
    "mood": ["calm", "angry", "worried", "grateful", "confused", "impatient"],
    "city": CITIES,
}
_TICKET = record(**{name: one_of(values) for name, values in _LABELS.items()})


def _ticket(draw: Random) -> Example:
    ticket = {name: draw.choice(values) for name, values in _LABELS.items()}
    area, topic = ticket["queue"].split("_")
    prompt = (
        "Label this ticket. A customer in {city}, who sounds {mood}, reached us by {channel}. Priority: {priority}."
    )
    return f"{prompt.format(**ticket)} It reports a {topic} in {area}.", ticket


_READINGS = record(readings=list_of(record(sensor=TEXT, value=whole(0, 999)), minItems=1, maxItems=40))


def _readings(draw: Random) -> Example:
    readings = [{"sensor": f"S{number}", "value": draw.randrange(1000)} for number in draw.sample(range(100), 24)]
    log = "; ".join(f"{reading['sensor']} shows {reading['value']}" for reading in readings)
    return f"List all these readings, in order. {log}.", {"readings": readings}


_PERSON = record(name=TEXT, reports=list_of(ref("Person")))
_TEAM = {**record(head=ref("Person")), "$defs": {"Person": _PERSON}}


def _team(draw: Random) -> Example:
    people: list[dict[str, Any]] = [{"name": name, "reports": []} for name in draw.sample(PEOPLE, 6)]
    facts = [f"{people[0]['name']} heads the team."]
    for place, person in enumerate(people[1:], 1):
        manager = draw.choice(people[max(0, place - 2) : place])
        manager["reports"].append(person)
        facts.append(f"{person['name']} reports to {manager['name']}.")
    return f"Write this team as a tree, with people in the order given. {' '.join(facts)}", {"head": people[0]}


_VISIT = record(名前=TEXT, город=TEXT, días=whole(1, 60), Größe=one_of(["klein", "mittel", "groß"]))
_LANGUAGES = [
    (
        "次の予約を記録してください。{}さんは{}に{}日間滞在します。部屋の大きさは {} です。",
        "佐藤 鈴木 高橋",
        "京都 札幌 福岡",
    ),
    ("Запишите бронь. Имя: {}. Город: {}. Число дней: {}. Размер номера: {}.", "Ольга Пётр Юлия", "Казань Пермь Тверь"),
    ("Registra la reserva: {} estará en {} {} días, en un cuarto {}.", "Íñigo Begoña Raúl", "Cádiz León Málaga"),
    ("سجّل هذا الحجز: الاسم {} والمدينة {} وعدد الأيام {} وحجم الغرفة {}.", "ليلى سمير مريم", "تونس مسقط بيروت"),
]


def _visit(draw: Random) -> Example:
    prompt, names, cities = draw.choice(_LANGUAGES)
    size = draw.choice(_VISIT["properties"]["Größe"]["enum"])
    facts = draw.choice(names.split()), draw.choice(cities.split()), draw.randint(2, 60), size
    return prompt.format(*facts), dict(zip(_VISIT["properties"], facts, strict=True))


_WORKLOADS: dict[str, tuple[Schema, Callable[[Random], Example]]] = {
    "flat": (_ORDER, _order),
    "nested": (_BOOKING, _booking),
    "enums": (_TICKET, _ticket),
    "long-list": (_READINGS, _readings),
    "recursive": (_TEAM, _team),
    "non-english": (_VISIT, _visit),
    "document": (SHIPMENT, shipment),
}
NAMES = tuple(_WORKLOADS)


def built_in(name: str, seed: int) -> Workload:
    schema, example = _WORKLOADS[name]
    contract = contract_for(schema)
    checks = [total_is_the_sum] if schema is SHIPMENT else []

    @lru_cache(_VARIANTS)
    def variant(number: int) -> Task:
        prompt, answer = example(Random(f"{seed} {name} {number}"))
        return Task(name, contract, as_messages(prompt), answer, checks)

    return Workload(name, lambda index: variant(index % _VARIANTS))

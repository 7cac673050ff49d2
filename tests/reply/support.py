"""Contracts, random values and checks that the tests of reading share."""

import copy
import json

from nimkit.errors import OutputError
from nimkit.reply import PartialReader, parse
from nimkit.schema import contract_for

ORDER = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "qty": {"type": "integer"}},
    "required": ["name", "qty"],
    "additionalProperties": False,
}
OPTIONS = {"type": "object", "properties": {"colour": {"type": "string"}}}
TREE = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "children": {"type": "array", "items": {"$ref": "#"}}},
    "required": ["name"],
}
NUMBERS = {"type": "array", "items": {"type": "integer"}}
LABEL = {"type": "string", "enum": ["bug", "feature", "None"]}
INTEGER = {"type": "integer"}
TEXT = {"type": "string"}
ANYTHING = {}

ADA = '{"name": "Ada", "qty": 14}'
BOB = '{"name": "Bob", "qty": 3}'

WRAPPERS = [
    ("", ""),
    ("\ufeff \n", "\r\n"),
    ("```json\n", "\n```"),
    ("See [1] and the {} case. Here it is, for {name}:\n\n~~~\n", "\n~~~\nThat is all :-}"),
    ("The answer is ", " as you asked."),
    ('<think>Perhaps {"draft": [1, 2]}, or {"open</think>\n', ""),
    ('Perhaps {"draft": [1, 2]}, or {"open": [[["quote\n</think>\n\n```json\n', "\n```"),
]
_AWKWARD = [
    *'ab {}[],:"\'\\/\n\t#é한🚀', "</think>", "<think>", "```", "//", "/*", "True", "...", '",', "},", "\\u003a"
]  # fmt: skip
_SCALARS = [True, False, None, 0, 1, -7, 1234567, 2**70 + 1, -(2**63) - 1, 0.5, -1.25e-7, 1e22]


def random_string(rng):
    return "".join(rng.choices(_AWKWARD, k=rng.randrange(6)))


def random_value(rng, depth):
    if depth and rng.random() < 0.5:
        return random_container(rng, depth - 1, least=0)
    return random_string(rng) if rng.random() < 0.5 else rng.choice(_SCALARS)


def random_container(rng, depth=3, least=2):
    items = [random_value(rng, depth) for _ in range(rng.randint(least, 4))]
    return items if rng.random() < 0.5 else {f"{random_string(rng)}{i}": item for i, item in enumerate(items)}


def written(value, rng):
    layout = rng.choice([{}, {"indent": 2}, {"separators": (",", ":")}, {"separators": (" , ", " : ")}])
    return json.dumps(value, ensure_ascii=rng.random() < 0.5, **layout)


def mutated(text, rng):
    for _ in range(rng.randint(1, 2)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(["", "", *_AWKWARD, "1", "e", "-", "NaN"]) + text[at + rng.randrange(2) :]
    return text


def identical(one, other):
    """Stricter than ==, for which True is 1."""
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


def outcome(text, schema, **options):
    """The value, or the error."""
    try:
        return parse(text, schema, **options).value
    except OutputError as error:
        return error


def kind(text, schema, **options):
    found = outcome(text, schema, **options)
    assert isinstance(found, OutputError), f"{text!r} gave {found!r}"
    return found.kind


def chunks(text, size):
    return [text[i : i + size] for i in range(0, len(text), size)]


def stream(deltas, schema):
    """The partials of each attempt. None of them may change after it is handed out."""
    reader, handed = PartialReader(contract_for(schema)), []
    for delta in [*deltas, None]:
        if reader.flush() if delta is None else reader.feed(delta):
            handed.append((reader.restarts, reader.partial, copy.deepcopy(reader.partial)))
    assert all(identical(partial, as_handed) for _, partial, as_handed in handed)
    return [[partial for attempt, partial, _ in handed if attempt == n] for n in range(reader.restarts + 1)]


def leads_to(partial, final):
    """Whether `partial` says nothing that `final` does not."""
    if type(partial) is not type(final):
        return False
    if isinstance(partial, dict):
        return all(key in final and leads_to(value, final[key]) for key, value in partial.items())
    if isinstance(partial, list):
        whole = identical(partial[:-1], final[: len(partial[:-1])])
        return whole and len(partial) <= len(final) and all(map(leads_to, partial, final))
    return final.startswith(partial) if isinstance(partial, str) else partial == final

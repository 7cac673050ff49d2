"""`parse` gives Pydantic's value or an error, and refuses what Pydantic accepts only by a rule of the manual."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest
from pydantic import TypeAdapter

import nimkit
from tests.schema.generated import RULES, Place, Types, comparable, pydantic_value

MANUAL = Path(__file__).parents[2] / "docs" / "contracts.md"


def hold_against_pydantic(seed):
    """Checks the replies for one type, and counts what became of them."""
    kind = Types(random.Random(seed)).any(depth=3)
    adapter = TypeAdapter(kind.annotation)
    outcomes = Counter()
    for _ in range(12):
        place = Place(broken=set())
        text = json.dumps(kind.write(place))
        expected = pydantic_value(adapter, text)
        case = f"seed {seed}: {text} as {kind.annotation}"
        try:
            value = nimkit.parse(text, kind.annotation).value
        except nimkit.SchemaError as error:
            assert "Literal tag" in str(error), case
            return Counter(["twins"])
        except nimkit.OutputError as error:
            assert expected is None or place.broken, f"{case}: {error}"
            outcomes.update(place.broken if expected else ["both refuse"])
        else:
            if comparable(value) == expected:
                outcomes["same value"] += 1
            else:
                # Pydantic chose a member of a union that drops the reply's keys, though another holds them all.
                assert comparable(value) == pydantic_value(adapter, text, extra="forbid"), case
                outcomes["no key dropped"] += 1
    return outcomes


def test_parse_means_what_pydantic_means():
    outcomes = sum(map(hold_against_pydantic, range(400)), Counter())
    assert outcomes["same value"] > 3_500
    assert outcomes["twins"] + outcomes["no key dropped"] < 10
    assert all(outcomes[outcome] for outcome in (*RULES, "both refuse")), outcomes


@pytest.mark.parametrize("rule", RULES)
def test_the_manual_lists_each_rule_that_excuses_a_refusal(rule):
    assert f"\n| {rule} | " in MANUAL.read_text()

"""Extracts planted records from a long document, and counts those that come back once, with their spans.

python benchmarks/long_document.py --url http://localhost:8000 --records 200 --characters 160000
"""

import argparse
import random
from collections import Counter
from time import perf_counter

from pydantic import BaseModel, Field

import nimkit

DRIVERS = ["Ada Lund", "Bo Chen", "Cy Diaz", "Di Okafor", "Ed Novak"]
FILLERS = [
    "The yard was quiet for most of the morning.",
    "Rain came in from the west and cleared by the evening.",
    "The gate was painted, and the old sign was taken down.",
    "Nobody had anything to add at the weekly meeting.",
]


class Shipment(BaseModel):
    code: str | None = Field(None, description="The shipment's code")
    driver: str | None = None
    crates: int | None = Field(None, description="Number of crates")


class Log(BaseModel):
    shipments: list[Shipment]


def told(shipment: Shipment) -> str:
    """In two sentences, so that some records stand across a break."""
    return f"Shipment {shipment.code} left with {shipment.driver} at the wheel. It held {shipment.crates} crates."


def document(count: int, characters: int) -> tuple[list[Shipment], str]:
    chance = random.Random(0)
    codes = chance.sample(range(1000, 9999), count)
    planted = [
        Shipment(code=f"S-{code}", driver=chance.choice(DRIVERS), crates=chance.randint(2, 40)) for code in codes
    ]
    text = ""
    for number, shipment in enumerate(planted, 1):
        text += f"{told(shipment)} "
        while len(text) < characters * number / count:
            text += f"{chance.choice(FILLERS)} "
    return planted, text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--url", required=True)
    parser.add_argument("--records", type=int, default=200)
    parser.add_argument("--characters", type=int, default=160_000)
    flags = parser.parse_args()
    planted, text = document(flags.records, flags.characters)
    pair = [
        Shipment(code="S-0071", driver="Flo Marsh", crates=52),
        Shipment(code="S-0305", driver="Gus Roy", crates=61),
    ]
    example = f"{FILLERS[0]} {told(pair[0])} {FILLERS[1]} {told(pair[1])}", Log(shipments=pair)

    began = perf_counter()
    with nimkit.Client(flags.url, deadline=7200, temperature=0) as client:
        result = client.extract(Log, text, examples=[example])

    given = result.value.shipments
    times = Counter(shipment.code for shipment in given)
    by_code = {shipment.code: shipment for shipment in planted}
    right = 0
    for index, shipment in enumerate(given):
        if shipment != by_code.get(shipment.code) or times[shipment.code] != 1:
            continue
        start = text.index(told(shipment))
        spans = [result.evidence[f"$.shipments[{index}].{name}"] for name in Shipment.model_fields]
        if all(start <= span.start < start + len(told(shipment)) for span in spans):
            right += 1
    print(f"{len(text):,} characters, {len(result.attempts)} replies, {result.usage}, {perf_counter() - began:.0f} s")
    print(f"planted {len(planted)}; once, whole and with their spans {right}; other items {len(given) - right}")
    print(f"missed {sum(1 for code in by_code if code not in times)}; values dropped {len(result.dropped)}")
    print(f"given twice {sum(1 for code in by_code if times[code] > 1)}")


if __name__ == "__main__":
    main()

"""Measure `nimkit.locate` with no model: what it finds, what it wrongly finds, and how long it takes.

    python benchmarks/locate_figures.py labelled.jsonl

A row of the file is {"set", "text", "expected"}. Whether a text states a labelled value is decided by `states`,
which shares no code with the search. Every value of locate_documents.json is stated: it is model-labelled.
"""

import argparse
import json
import random
import re
import statistics
import time as clock
from collections import defaultdict
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

from nimkit import locate
from nimkit.extraction.search import Source

DOCUMENTS = Path(__file__).with_name("locate_documents.json")
READERS = {
    "strings": str,
    "numbers": Decimal,
    "dates": date.fromisoformat,
    "times": time.fromisoformat,
    "datetimes": datetime.fromisoformat,
}
SMALL_NUMBERS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty"
)
OTHER_WORDS = ["garden", "silver", "north", "paper", "river", "seven"]
HOSTILE = ["1", "1 ", "1,", "a ", "a", "\u0301", "one ", "二", "1万", "a@b.", "1:1", "may ", "-", "1/1/2025 1pm "]


def states(text, value):
    """A string's words stand in a row in the text. A number stands there in digits, or as an English word up to 20."""
    words = re.findall(r"\w+", text.casefold())
    if isinstance(value, str):
        wanted = re.findall(r"\w+", value.casefold())
        return bool(wanted) and f" {' '.join(wanted)} " in f" {' '.join(words)} "
    written = re.findall(r"(?:(?<!\w)-)?\d+(?:,\d{3})*(?:\.\d+)?(?:e-?\d+)?", text)
    numbers = [Decimal(number.replace(",", "")) for number in written]
    numbers += [number for number, word in enumerate(SMALL_NUMBERS.split()) if word in words]
    return Decimal(str(value)) in numbers


def changed(value, rng):
    """The value with one digit, day or word changed."""
    if isinstance(value, date):
        return value + timedelta(days=rng.choice([-1, 1]))
    if isinstance(value, time):
        return value.replace(minute=(value.minute + 10) % 60)
    written = value if isinstance(value, str) else f"{Decimal(str(value)):f}"
    if digits := list(re.finditer("[0-9]", written)):
        old = rng.choice(digits)
        new = rng.choice([digit for digit in "0123456789" if digit != old[0]])
    else:
        old = rng.choice(list(re.finditer(r"[ぁ-鿿]{1,2}|\w+", written)))
        new = rng.choice([word for word in OTHER_WORDS if word != old[0].lower()])
    written = written[: old.start()] + new + written[old.end() :]
    return written if isinstance(value, str) else Decimal(written)


def leaves(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [leaf for item in value for leaf in leaves(item)]
    return [] if value is None or isinstance(value, bool) else [value]


def own_documents():
    for document in json.loads(DOCUMENTS.read_text(encoding="utf-8")):
        yield document["text"], [read(value) for kind, read in READERS.items() for value in document[kind]]


def share(outcomes):
    return f"{sum(outcomes)}/{len(outcomes)} ({statistics.mean(outcomes):.1%})"


def report_accuracy(rows, *, show_misses):
    cases = [(row["set"], row["text"], leaves(row["expected"])) for row in rows]
    cases += [("own", text, values) for text, values in own_documents()]
    rng = random.Random(0)
    table = defaultdict(lambda: defaultdict(list))
    for name, text, values in cases:
        for value in values:
            found = locate(value, text) is not None
            outcomes = {"all labels": found}
            if name == "own" or states(text, value):
                other = changed(value, rng)
                outcomes["stated"] = found
                outcomes["changed"] = locate(other, text) is not None
                # A 2 that becomes a 3 is rightly found in a text that has both.
                if not (other in values if name == "own" else states(text, other)):
                    outcomes["changed, and not stated too"] = outcomes["changed"]
                if show_misses and not found:
                    print(f"missed {value!r} in {text!r}")
                if show_misses and outcomes.get("changed, and not stated too"):
                    print(f"found {other!r} in {text!r}")
            for column, outcome in outcomes.items():
                table[name][column].append(outcome)
                table["total"][column].append(outcome)
    table["total"] = table.pop("total")
    for name, columns in table.items():
        print(f"{name:8}", "; ".join(f"{column} {share(outcomes)}" for column, outcomes in columns.items()))


def seconds_to_find(values, text):
    start = clock.process_time()
    source = Source(text)
    for value in values:
        source.find_all(value)
    return clock.process_time() - start


def median_milliseconds(values, text):
    """For the first 2 KB of the text. Each run includes building the indexes."""
    text = text.encode()[:2048].decode(errors="ignore")
    return 1000 * statistics.median(seconds_to_find(values, text) for _ in range(300))


def report_speed(rows):
    """An invoice and a letter, filled up to 2 KB with labelled sentences or, which is denser, with themselves."""
    documents = list(own_documents())
    sentences = "\n".join(row["text"] for row in rows[:100])
    for index, language in enumerate(["English", "German", "French", "Japanese"]):
        (invoice, invoice_values), (letter, letter_values) = documents[2 * index : 2 * index + 2]
        text = f"{invoice}\n{letter}\n"
        values = random.Random(0).sample(invoice_values + letter_values, 20)
        once, repeated = median_milliseconds(values, text + sentences), median_milliseconds(values, text * 4)
        print(f"20 values in 2 KB, {language}: {once:.2f} ms with sentences, {repeated:.2f} ms repeated")


def report_growth():
    for size in (10**5, 10**6, 10**7):
        lines, values = [], []
        for number in range(size // 100):
            day = date(2000, 1, 1) + timedelta(number % 9000)
            amount = Decimal(100_000 + 37 * number) / 100
            line = f"On {day:%d %B %Y} the customer Firm-{number} paid ${amount:,.2f} for goods sent"
            lines.append(line.ljust(98, ".") + "\n")
            if number % 50 == 0:
                values += [day, amount, f"customer Firm-{number}"]
        print(f"{len(values)} values in {size / 10**6:g} MB: {seconds_to_find(values, ''.join(lines)):.2f} s")


def report_hostile():
    for piece in HOSTILE:
        values = [1, "a", piece * 500 + "b", piece * 500, datetime(2025, 1, 1, 13)]
        small, large = (seconds_to_find(values, piece * (size // len(piece))) for size in (20_000, 80_000))
        print(f"{piece!r} repeated: {large:.2f} s for 80,000 characters, {large / small:.1f} times that for 20,000")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("labelled", type=Path)
    parser.add_argument("--misses", action="store_true", help="print each value that was missed or wrongly found")
    parser.add_argument("--quick", action="store_true", help="leave out the long and the hostile texts")
    arguments = parser.parse_args()
    rows = [json.loads(line) for line in arguments.labelled.read_text(encoding="utf-8").splitlines()]
    report_accuracy(rows, show_misses=arguments.misses)
    report_speed(rows)
    if not arguments.quick:
        report_hostile()
        report_growth()


if __name__ == "__main__":
    main()

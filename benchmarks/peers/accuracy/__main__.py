"""Count each client's right, wrong and missed values on labelled texts.

Replies are kept, so a request that was made before costs nothing; only nimkit's probes reach the server again.
The exit status is 1 if the server left a request unanswered, since the figures then do not measure the clients.
"""

import json
import sys
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from importlib.util import find_spec
from pathlib import Path
from tempfile import gettempdir

import httpx

from ..markdown import row as table_row
from ..processes import Failed, Worker
from .contenders import CONTENDERS, ask_all
from .recorder import Replies, recording
from .rows import Question, questions, read
from .runs import Run, as_table, cells

_COUNTS = {"design": {"snips": 28, "hotels": 12, "bfcl": 12}, "report": {"snips": 105, "hotels": 40, "bfcl": 40}}
_SETS = list(_COUNTS["report"])
_PEERS = {"openai-python": "openai", "instructor": "instructor", "pydantic-ai": "pydantic_ai"}


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="python -m benchmarks.peers.accuracy", description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="JSON Lines of {id, set, task, schema, text, expected}, and perhaps also_right")
    add("--url", required=True, help="the server, such as http://127.0.0.1:8000/v1")
    add("--model", help="by default, the first that the server lists")
    add("--rows", choices=list(_COUNTS), default="design", help="choose a design on the one, and report the other")
    add("--sets", nargs="+", choices=_SETS, default=["snips"])
    for name in _SETS:
        usual = f"{_COUNTS['design'][name]} for design, {_COUNTS['report'][name]} for report"
        add(f"--{name}", type=_positive, metavar="N", help=f"rows of this set; by default {usual}")
    add("--examples", nargs="+", type=int, choices=[0, 5], default=[0])
    add("--contenders", nargs="+", choices=list(CONTENDERS), default=[*_PEERS, "generate", "extract"])
    add("--in-flight", type=_positive, default=8, metavar="N")
    add("--replies", type=Path, default=Path(gettempdir(), "nimkit-accuracy"), metavar="FOLDER", help="kept here")
    add("--json", type=Path, metavar="FILE", help="write the counts by field, and each value and error, here")
    return parser


def _batches(options: Namespace) -> list[list[Question]]:
    rows = read(options.data)
    batches = []
    for name in options.sets:
        of_set = [row for row in rows if row.set == name]
        if not of_set:
            raise ValueError(f"it has no rows of {name}")
        count = getattr(options, name) or _COUNTS[options.rows][name]
        for examples in options.examples:
            batch = questions(of_set, options.rows, count, examples)
            if batch not in batches:  # a set with a schema for each row has no examples to give
                batches.append(batch)
    return batches


def _served_model(url: str) -> str:
    return str(httpx.get(f"{url}/models", timeout=60).raise_for_status().json()["data"][0]["id"])


def _run(contender: str, batch: list[Question], replies: Replies, options: Namespace) -> Run:
    started = time.monotonic()
    with recording(options.url, replies) as (url, meter), Worker() as worker:
        answers = worker.run(ask_all, contender, url, options.model, batch, options.in_flight, wall=0)
    run = Run(contender, batch, answers, meter)
    seconds = time.monotonic() - started
    print(table_row(cells(run)), f"{meter.asked} asked, {meter.replayed} replayed, {seconds:.0f} s", file=sys.stderr)
    if errors := [answer.error for answer in answers if answer.error]:
        print(f"  the first failed call: {errors[0]}", file=sys.stderr)
    # A probe that timed out on a busy server changes the prompt, and with it the figures.
    if downgrades := [answer.downgrades for answer in answers if answer.downgrades]:
        print(f"  {len(downgrades)} calls were downgraded, the first by {downgrades[0]}", file=sys.stderr)
    return run


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    options.url = options.url.rstrip("/")
    for contender in options.contenders:
        if contender in _PEERS and not find_spec(_PEERS[contender]):
            parser.error(f"install {contender} with `pip install -e '.[peers]'`, or leave it out of --contenders.")
    try:
        batches = _batches(options)
    except (OSError, TypeError, ValueError) as error:
        parser.error(f"cannot use {options.data}: {error}")
    try:
        options.model = options.model or _served_model(options.url)
    except (httpx.HTTPError, LookupError, ValueError) as error:
        parser.error(f"{options.url} lists no model ({error}). Start the server, or name its model with --model.")

    replies = Replies(options.replies)
    try:
        runs = [_run(contender, batch, replies, options) for batch in batches for contender in options.contenders]
    except Failed as error:
        print(f"A contender could not run: {error}", file=sys.stderr)
        return 1
    print(as_table(runs))
    if options.json:
        report = {"version": 1, "model": options.model, "rows": options.rows, "runs": [run.as_json() for run in runs]}
        options.json.write_text(json.dumps(report, indent=2) + "\n")
    if unanswered := sum(run.meter.unanswered for run in runs):
        print(f"The server left {unanswered} requests unanswered. Run again: only those are asked.", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

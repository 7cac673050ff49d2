"""Four questions to the campus assistant: `main.py --url URL`, or `main.py --mock` to run offline."""

import argparse
from contextlib import ExitStack

import assistant
import scripted

import nimkit
from nimkit_mock import Mock

QUESTIONS = [
    "When does the chess club meet?",
    "What date is the next meeting?",
    "Which closes later, the library or the gym?",
    "How much does parking cost?",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    server = parser.add_mutually_exclusive_group(required=True)
    server.add_argument("--url")
    server.add_argument("--mock", action="store_true")
    url = parser.parse_args().url

    with ExitStack() as stack:
        if not url:
            print("The model is a script on a mock server; the client and the tools are real.")
            mock = stack.enter_context(Mock())
            mock.respond(scripted.model)
            url = mock.url
        session = assistant.start(stack.enter_context(nimkit.Client(url)))
        for question in QUESTIONS:
            result = session.chat(question)
            print(f"\n> {question}")
            for run in result.tools:
                print(f"  {run.name}({run.arguments})")
            print(f"  {result.value.model_dump_json()}")


if __name__ == "__main__":
    main()

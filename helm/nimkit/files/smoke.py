"""`helm test`: prove that the model answers, and that the server really enforces a schema.

It runs in NVIDIA's image, so it uses the standard library of Python 3.10 and nothing else.
"""

import argparse
import json
import secrets
import time
from dataclasses import dataclass
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

MAX_TOKENS = 2048  # a reasoning model thinks first

direct = build_opener(ProxyHandler({}))


class Failure(Exception):
    """What the server did wrong."""


def call(url: str, body: dict[str, Any] | None = None) -> Any:
    data = json.dumps(body).encode() if body else None
    try:
        with direct.open(Request(url, data, {"Content-Type": "application/json"}), timeout=280) as response:
            return json.load(response)
    except HTTPError as error:
        raise Failure(f"HTTP {error.code}: {error.read(300)!r}") from error
    except (OSError, ValueError) as error:
        raise Failure(f"no answer from {url}: {error}") from error


@dataclass
class Model:
    url: str
    name: str
    max_tokens: int

    def ask(self, prompt: str, **fields: Any) -> Any:
        messages = [{"role": "user", "content": prompt}]
        body = {"model": self.name, "messages": messages, "temperature": 0, "max_tokens": self.max_tokens}
        return call(f"{self.url}/v1/chat/completions", body | fields)["choices"][0]["message"]


def list_models(url: str, patience: float) -> Any:
    """A new pod may be refused for a moment, until the network policy knows of it."""
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        try:
            return call(f"{url}/v1/models")["data"]
        except Failure:
            time.sleep(1)
    return call(f"{url}/v1/models")["data"]


def find_model(url: str, wanted: str | None, patience: float) -> Model:
    served = list_models(url, patience)
    for entry in served:
        if wanted in (None, entry["id"]):
            context = entry.get("max_model_len") or 2 * MAX_TOKENS
            return Model(url, entry["id"], min(MAX_TOKENS, context // 2))
    names = [entry["id"] for entry in served]
    raise Failure(f"the server lists {names}, not {wanted!r}: check model.name and model.servedName")


def check_answer(model: Model, *, is_mock: bool) -> None:
    """A broken engine can be healthy and write noise, so the content counts, unless it is made up anyway."""
    answer = model.ask("Repeat this word exactly: pineapple").get("content") or ""
    if not (answer if is_mock else "pineapple" in answer.lower()):
        raise Failure(f"asked to repeat 'pineapple', the model wrote {answer[:200]!r}")


def enforced_mode(model: Model, generation: str) -> str:
    """Only a server that enforces the schema can write its constant: the prompt never shows it."""
    expected = {"code": secrets.token_hex(6)}
    schema = {
        "type": "object",
        "properties": {"code": {"type": "string", "enum": [expected["code"]]}},
        "required": ["code"],
        "additionalProperties": False,
    }
    modes: dict[str, Any] = {
        "response_format": {"type": "json_schema", "json_schema": {"name": "smoke", "schema": schema}}
    }
    if generation == "1":
        modes |= {"guided_json": schema, "nvext": {"guided_json": schema}}
    outcomes = []
    for field, value in modes.items():
        try:
            answer = model.ask("Reply with a short JSON object.", **{field: value}).get("content") or ""
            if json.loads(answer) == expected:
                return field
        except Failure as refusal:
            outcomes.append(f"{field} gave {refusal}")
            continue
        except ValueError:
            pass
        outcomes.append(f"{field} gave {answer[:200]!r}")
    raise Failure(f"no schema is enforced: {'; '.join(outcomes)}")


def check_tools(model: Model) -> None:
    city = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    weather = {"name": "get_weather", "description": "Get the weather in a city.", "parameters": city}
    tools = [{"type": "function", "function": weather}]
    message = model.ask("Use get_weather for the weather in Oslo.", tools=tools, tool_choice="auto")
    if not message.get("tool_calls"):
        raise Failure(f"no tool was called: check model.toolCallParser. The model wrote {message!r:.300}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--generation", choices=["1", "2"], default="2")
    parser.add_argument("--model")
    parser.add_argument("--mock", action="store_true", help="take any words for an answer")
    parser.add_argument("--tools", action="store_true", help="also have the model call a tool")
    parser.add_argument("--patience", type=float, default=30, help="seconds to wait for a first answer")
    options = parser.parse_args()

    model = find_model(options.url, options.model, options.patience)
    check_answer(model, is_mock=options.mock)
    print(f"ok: {model.name} answers", flush=True)
    mode = enforced_mode(model, options.generation)
    print(f"ok: a schema sent as {mode} is enforced", flush=True)
    if options.tools:
        check_tools(model)
        print("ok: the model calls a tool")


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        raise SystemExit(f"FAILED: {failure}") from None

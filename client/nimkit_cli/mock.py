"""`nimkit mock`: serve the CPU stand-in for NIM."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

from nimkit_cli.terminal import note, show


def _flag(name: str, about: str, *nim_variables: str, **options: Any) -> Any:
    return typer.Option(envvar=[f"NIMKIT_MOCK_{name}", *nim_variables], help=about, **options)


def _port(name: str, about: str, *nim_variables: str) -> Any:
    return _flag(name, about, *nim_variables, min=0, max=65535)


def mock(
    host: Annotated[str, _flag("HOST", "The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, _port("PORT", "0 picks a free one.", "NIM_SERVER_PORT", "NIM_HTTP_API_PORT")] = 8000,
    health_port: Annotated[int | None, _port("HEALTH_PORT", "A second port.", "NIM_HEALTH_PORT")] = None,
    script: Annotated[Path | None, _flag("SCRIPT", "Replies to send first, one JSON value a line.")] = None,
    profile: Annotated[str, _flag("PROFILE", "The kind of server; a wrong name lists them.")] = "nim-2-vllm",
    seed: Annotated[int | None, _flag("SEED", "Decides replies, damage and faults.")] = None,
    model: Annotated[str | None, _flag("MODEL", "The served name.", "NIM_SERVED_MODEL_NAME")] = None,
    max_model_len: Annotated[int | None, _flag("MAX_MODEL_LEN", "Tokens of context.", "NIM_MAX_MODEL_LEN")] = None,
    api_key: Annotated[str | None, _flag("API_KEY", "A bearer key to demand.")] = None,
    load_seconds: Annotated[float | None, _flag("LOAD_SECONDS", "Time until it is ready.")] = None,
    ttft_ms: Annotated[float | None, _flag("TTFT_MS", "Time to the first token.")] = None,
    itl_ms: Annotated[float | None, _flag("ITL_MS", "Time for each later token.")] = None,
    compile_ms: Annotated[float | None, _flag("COMPILE_MS", "Time to compile a new grammar.")] = None,
    slots: Annotated[int | None, _flag("SLOTS", "Answers at once; the rest wait.")] = None,
    queue_limit: Annotated[int | None, _flag("QUEUE_LIMIT", "How many may wait for a slot.")] = None,
    damage: Annotated[list[str] | None, _flag("DAMAGE", "Spoilt replies: syntax=0.1,shape=0.05")] = None,
    faults: Annotated[list[str] | None, _flag("FAULTS", "HTTP faults: 503=0.1,cut=0.02")] = None,
    stall_seconds: Annotated[float | None, _flag("STALL_SECONDS", "How long a stall lasts.")] = None,
    thinking: Annotated[str | None, _flag("THINKING", "Where thought goes: none, field or tags.")] = None,
    tool_parser: Annotated[bool, _flag("TOOL_PARSER", "Whether tools may be chosen freely.")] = True,
    chunk_tokens: Annotated[int | None, _flag("CHUNK_TOKENS", "Tokens in a streamed event.")] = None,
    token_chars: Annotated[int | None, _flag("TOKEN_CHARS", "Characters in a token.")] = None,
    prose_words: Annotated[int | None, _flag("PROSE_WORDS", "Words in a reply with no schema.")] = None,
    rules: Annotated[list[str] | None, _flag("RULES", "Requests to refuse: llama-3,no_empty_content")] = None,
    quirks: Annotated[list[str] | None, _flag("QUIRKS", "Flaws behind HTTP 200: streamed_json_as_call")] = None,
    calls_as_text: Annotated[str | None, _flag("CALLS_AS_TEXT", "Leave tool calls in the text: hermes")] = None,
    adapters: Annotated[list[str] | None, _flag("ADAPTERS", "Names of LoRA adapters to serve too.")] = None,
    script_only: Annotated[bool, _flag("SCRIPT_ONLY", "Refuse requests once the script has run out.")] = False,
    from_source: Annotated[bool, _flag("FROM_SOURCE", "Answer with pieces of the user's text, for extract.")] = False,
) -> None:
    """Serve a stand-in for NIM that needs no GPU, and print its URL. Its replies are made up."""
    given = dict(locals())
    from nimkit_mock import Mock, Settings
    from nimkit_mock.script import read_script

    try:
        given |= {"damage": _rates(damage), "faults": _rates(faults)}
        given |= {"rules": _items(rules), "quirks": _items(quirks), "adapters": _items(adapters)}
        settings = {field.name: given[field.name] for field in fields(Settings) if given[field.name] is not None}
        server = Mock(keep=0, **settings)
        if script:
            server.script(*read_script(script))
    except ValueError as error:
        raise typer.BadParameter(str(error)) from error

    def announce(url: str) -> None:
        show(url)
        note(f"This is a mock ({profile}): no model is running, and every reply is simulated.")

    ports = [port]
    if health_port is not None and health_port != port:
        ports.append(health_port)
    server.run(host, ports, announce)


def _items(flags: list[str] | None) -> list[str]:
    """A flag may be repeated, and each may hold several items with commas between them."""
    items = ",".join(flags or ()).split(",")
    return [item.strip() for item in items if item.strip()]


def _rates(flags: list[str] | None) -> dict[str, float]:
    rates = {}
    for pair in _items(flags):
        kind, _, rate = pair.partition("=")
        try:
            rates[kind.strip()] = float(rate)
        except ValueError:
            raise ValueError(f"{pair!r} is not KIND=RATE, such as syntax=0.1") from None
    return rates

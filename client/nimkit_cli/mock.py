"""`nimkit mock`: serve the CPU stand-in for NIM."""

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
    faults: Annotated[list[str] | None, _flag("FAULTS", "Wire faults: 503=0.1,cut=0.02")] = None,
    stall_seconds: Annotated[float | None, _flag("STALL_SECONDS", "How long a stall lasts.")] = None,
    thinking: Annotated[str | None, _flag("THINKING", "Where thought goes: none, field or tags.")] = None,
    tool_parser: Annotated[bool, _flag("TOOL_PARSER", "Whether tools may be chosen freely.")] = True,
    chunk_tokens: Annotated[int | None, _flag("CHUNK_TOKENS", "Tokens in a streamed event.")] = None,
    token_chars: Annotated[int | None, _flag("TOKEN_CHARS", "Characters in a token.")] = None,
    prose_words: Annotated[int | None, _flag("PROSE_WORDS", "Words in a reply with no schema.")] = None,
) -> None:
    """Serve a stand-in for NIM that needs no GPU, and print its URL. Its replies are made up."""
    given = dict(locals())
    from nimkit_mock import Mock, Settings
    from nimkit_mock.script import read_script

    try:
        given |= {"damage": _rates(damage), "faults": _rates(faults)}
        settings = {name: given[name] for name in Settings.__dataclass_fields__ if given[name] is not None}
        server = Mock(keep=0, **settings)
        server.script(*(read_script(script) if script else ()))
    except ValueError as error:
        raise typer.BadParameter(str(error)) from error

    def announce(url: str) -> None:
        show(url)
        note(f"This is a mock ({profile}): no model is running, and every reply is simulated.")

    server.run(host, [port] if health_port in (None, port) else [port, health_port or 0], announce)


def _rates(flags: list[str] | None) -> dict[str, float]:
    rates = {}
    for pair in filter(str.strip, ",".join(flags or ()).split(",")):
        kind, _, rate = pair.partition("=")
        try:
            rates[kind.strip()] = float(rate)
        except ValueError:
            raise ValueError(f"{pair!r} is not KIND=RATE, such as syntax=0.1") from None
    return rates

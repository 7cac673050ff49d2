"""A value that satisfies your contract, or an error that names the cause."""

import typing as _typing

from nimkit.clients.client import Client
from nimkit.clients.session import AsyncSession, Session
from nimkit.clients.stream import AsyncStream, Stream
from nimkit.engine.guardrails import all_of
from nimkit.errors import (
    AccessDenied,
    ContextOverflow,
    DeadlineExceeded,
    GuardrailViolation,
    ModelNotFound,
    ModelRequired,
    NimkitError,
    OutputError,
    Problem,
    PromptError,
    RequestRejected,
    SchemaError,
    ServerBusy,
    ServerError,
    ServerUnreachable,
    StepLimitExceeded,
    StoreError,
    ToolError,
    UsageError,
)
from nimkit.extraction.inferred import Inferred
from nimkit.extraction.search import locate
from nimkit.reply import Parsed, parse
from nimkit.schema import strict_schema, wire_schema
from nimkit.types.capabilities import Capabilities, Finding
from nimkit.types.completion import Usage
from nimkit.types.findings import Dropped
from nimkit.types.guardrails import GuardedInput, GuardedOutput
from nimkit.types.modes import Mode
from nimkit.types.options import Options
from nimkit.types.result import Attempt, Downgrade, Result, ToolRun
from nimkit.types.span import Span

__all__ = [
    "AccessDenied",
    "AsyncClient",
    "AsyncSession",
    "AsyncStream",
    "Attempt",
    "Capabilities",
    "Client",
    "ContextOverflow",
    "DeadlineExceeded",
    "Downgrade",
    "Dropped",
    "Finding",
    "GuardedInput",
    "GuardedOutput",
    "GuardrailViolation",
    "Inferred",
    "Mode",
    "ModelNotFound",
    "ModelRequired",
    "NimkitError",
    "Options",
    "OutputError",
    "Parsed",
    "Problem",
    "PromptError",
    "RequestRejected",
    "Result",
    "SchemaError",
    "ServerBusy",
    "ServerError",
    "ServerUnreachable",
    "Session",
    "Span",
    "StepLimitExceeded",
    "StoreError",
    "Stream",
    "ToolError",
    "ToolRun",
    "Usage",
    "UsageError",
    "all_of",
    "locate",
    "parse",
    "strict_schema",
    "wire_schema",
]

if _typing.TYPE_CHECKING:
    from nimkit.clients.async_client import AsyncClient
else:

    def __getattr__(name: str) -> object:
        """asyncio is slow to import, so only a program that names the async client pays for it."""
        if name != "AsyncClient":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from nimkit.clients.async_client import AsyncClient

        return AsyncClient

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

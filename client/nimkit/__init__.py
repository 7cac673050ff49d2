"""A value that satisfies your contract, or an error that names the cause."""

from nimkit.clients.async_client import AsyncClient
from nimkit.clients.client import Client
from nimkit.clients.session import AsyncSession, Session
from nimkit.clients.stream import AsyncStream, Stream
from nimkit.engine.guardrails import GuardedInput, GuardedOutput, all_of
from nimkit.engine.settings import Options
from nimkit.errors import (
    AccessDenied,
    ContextOverflow,
    DeadlineExceeded,
    GuardrailViolation,
    ModelNotFound,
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
from nimkit.protocol.completion import Usage
from nimkit.protocol.spellings import Mode
from nimkit.reply import Parsed, parse
from nimkit.schema import strict_schema, wire_schema
from nimkit.server.probe import Finding
from nimkit.server.verdict import Capabilities
from nimkit.types.result import Attempt, Downgrade, Result, ToolRun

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
    "Finding",
    "GuardedInput",
    "GuardedOutput",
    "GuardrailViolation",
    "Mode",
    "ModelNotFound",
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
    "StepLimitExceeded",
    "StoreError",
    "Stream",
    "ToolError",
    "ToolRun",
    "Usage",
    "UsageError",
    "all_of",
    "parse",
    "strict_schema",
    "wire_schema",
]

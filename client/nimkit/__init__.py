"""A value that satisfies your contract, or an error that names the cause."""

from nimkit.async_client import AsyncClient
from nimkit.client import Client
from nimkit.conversation.session import AsyncSession, Session
from nimkit.detect.probe import Finding
from nimkit.detect.verdict import Capabilities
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
from nimkit.guardrails import GuardedInput, GuardedOutput, all_of
from nimkit.options import Options
from nimkit.reply import Parsed, parse
from nimkit.result import Attempt, Downgrade, Result, ToolRun
from nimkit.schema import strict_schema, wire_schema
from nimkit.stream import AsyncStream, Stream
from nimkit.wire.completion import Usage
from nimkit.wire.spellings import Mode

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

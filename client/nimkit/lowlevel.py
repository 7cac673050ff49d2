"""The layer under the clients, for programs that measure or relay calls: the benchmark and the gateway.

One request, with no retry, repair or downgrade:

    request = ChatRequest(model, with_schema(messages, contract.text), {"max_tokens": 256}, mode, contract.wire_json)
    completion = await AsyncDriver(pool, exchange(endpoint, request, Deadline(60), watcher)).run()
    parsed = judge(completion, contract)

The whole ladder, for any model of a server: `Call(server, schema, settings).climb(messages)`.
These names may change between releases.
"""

from nimkit.detect.health import trouble
from nimkit.detect.server import Server
from nimkit.drivers.aio import AsyncDriver, within
from nimkit.files import load_contract, read_json_lines
from nimkit.ladder.budget import Budget
from nimkit.ladder.call import Call
from nimkit.ladder.judge import judge
from nimkit.ladder.prompts import repairs, with_schema
from nimkit.messages import as_messages, with_text
from nimkit.options import Settings
from nimkit.reply import decode
from nimkit.result import DowngradeReason
from nimkit.schema import Contract, contract_for
from nimkit.steps import Await, Deadline, Fetch, Flow, Response
from nimkit.wire.completion import Completion
from nimkit.wire.endpoint import Endpoint
from nimkit.wire.exchange import Watcher, exchange
from nimkit.wire.faults import blame, complaint
from nimkit.wire.http import AsyncChannel, AsyncPool
from nimkit.wire.request import ChatRequest
from nimkit.wire.retries import Line
from nimkit.wire.spellings import FIELDS, MODES, SCHEMA_SPELLINGS

__all__ = [
    "FIELDS",
    "MODES",
    "SCHEMA_SPELLINGS",
    "AsyncChannel",
    "AsyncDriver",
    "AsyncPool",
    "Await",
    "Budget",
    "Call",
    "ChatRequest",
    "Completion",
    "Contract",
    "Deadline",
    "DowngradeReason",
    "Endpoint",
    "Fetch",
    "Flow",
    "Line",
    "Response",
    "Server",
    "Settings",
    "Watcher",
    "as_messages",
    "blame",
    "complaint",
    "contract_for",
    "decode",
    "exchange",
    "judge",
    "load_contract",
    "read_json_lines",
    "repairs",
    "trouble",
    "with_schema",
    "with_text",
    "within",
]

"""An HTTP gateway before model servers: authentication, and the SDK's guarantee for callers in any language.

serve        sockets and signals
gateway      the order of the checks on a request
operations   the table of paths
keys         who may call, as `key_entries` say
admission    how much each caller has in flight, within `limits`
rates        each team's limits a minute, counted in `windows`
routing      which servers answer for a model, as the `routes_file` says
dispatch     a handler's way to a server: rights, failover and counting
listings     the models, and what a server says of itself
state        one request: what is written back, and what is noted of it
requests     what a body asks for
constraints  the fields that state a constraint, as one schema
tools        the tools that a request offers
apis         the readers and writers of chat, Responses and Messages
handlers     whether the server answers a request, or the gateway
relay        a request with no constraint, passed on as it is
plain        what must be known of such a request
meter        the tokens of its reply
guarantee    a request with one, or with tools, run by the SDK's engine
constrained  the engine's call for a constraint
turn         a turn with tools, whose requests `asking` makes
arguments    a tool's schema as a contract
streaming    an answer as a stream
token_limit  how many tokens a choice or regex needs once it is JSON
isolation    which work goes to `workers`, off the event loop
answers      an answer, before any API has worded it
errors       a failure in OpenAI's shape
upstream     one server: connections, health, and what each caller has learnt of it
telemetry    the log and the `metrics`
"""

from nimkit_gateway.gateway import Gateway
from nimkit_gateway.key_entries import new_entry
from nimkit_gateway.keys import Keys
from nimkit_gateway.limits import Limits
from nimkit_gateway.serve import listening, run
from nimkit_gateway.telemetry import log_as_json

__all__ = ["Gateway", "Keys", "Limits", "listening", "log_as_json", "new_entry", "run"]

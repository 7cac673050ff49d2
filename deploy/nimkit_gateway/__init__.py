"""An HTTP gateway before one server: authentication, and the SDK's guarantee for callers in any language.

serve        sockets and signals
gateway      the routes, and the order of the checks on a request
keys         who may call
admission    how much each caller has in flight, within `limits`
state        one request: what is written back, and what is noted of it
requests     what a body asks for
constraints  the fields that state a constraint, as one schema
relay        a request with no constraint, passed on as it is
guarantee    a request with one, run by the SDK's engine
token_limit  how many tokens a choice or regex needs once it is JSON
isolation    which work goes to `workers`, off the event loop
answers      a validated answer in OpenAI's shapes
errors       a failure in OpenAI's shape
upstream     connections to the server, and what each caller has learnt of it
telemetry    metrics and the log
"""

from nimkit_gateway.gateway import Gateway
from nimkit_gateway.keys import Keys
from nimkit_gateway.limits import Limits
from nimkit_gateway.serve import listening, run

__all__ = ["Gateway", "Keys", "Limits", "listening", "run"]

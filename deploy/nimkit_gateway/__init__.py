"""The front door: authentication, and the SDK's guarantee for callers in any language.

A request passes `door` (routes), `keys` and `admission` (who, and how much) and `orders` (what it asks for,
by way of `spellings`). With no constraint, `relay` hands it on. With one, `guarantee` drives the SDK's ladder,
`isolation` and `workers` keep costly work off the event loop, and `answers` or `errors` has the last word.
"""

from nimkit_gateway.gateway import Gateway
from nimkit_gateway.keys import Keys
from nimkit_gateway.limits import Limits
from nimkit_gateway.serve import listening, run

__all__ = ["Gateway", "Keys", "Limits", "listening", "run"]

"""What happened in each call.

observer  tells the three below how each call ended
stats     counters, always on
trace     the JSON Lines file, and reading it back
spans     OpenTelemetry
record    what a trace or a span may say about a call
"""

from nimkit.observe.observer import Observer
from nimkit.observe.record import kind_of
from nimkit.observe.stats import Stats
from nimkit.observe.trace import read_trace

__all__ = ["Observer", "Stats", "kind_of", "read_trace"]

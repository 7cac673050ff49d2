"""What happened in each call.

observer  wraps the flow of a call, and tells the three below how it ended
stats     counters, always on
trace     the JSON Lines file, and reading it back
spans     OpenTelemetry
record    what a trace or a span may say about a call
summary   the figures of a trace, for `nimkit trace`
"""

from nimkit.observe.observer import Observer
from nimkit.observe.record import kind_of
from nimkit.observe.stats import Stats
from nimkit.observe.trace import read_trace

__all__ = ["Observer", "Stats", "kind_of", "read_trace"]

"""Whether a cut reply was going anywhere."""

_BLANK_TAIL = 100
_WINDOWS = (256, 1024, 4096)
_SHORTEST_WINDOW = 64
_REPEATS = 4


def is_runaway(text: str) -> bool:
    """Whether a cut reply ends in endless white space or repetition, so that a larger budget would not help.

    Only exact repetition counts: the items of an honest list differ somewhere.
    """
    if len(text) >= _BLANK_TAIL and text[-_BLANK_TAIL:].isspace():
        return True
    most = len(text) * 3 // 4  # under a small token limit, a reply is shorter than any window
    return most >= _SHORTEST_WINDOW and any(_repeats(text[-min(size, most) :]) for size in _WINDOWS)


def _repeats(tail: str) -> bool:
    longest_period = len(tail) // _REPEATS
    period = tail.find(tail[:-longest_period], 1)
    return period > 0 and tail[period:] == tail[:-period]

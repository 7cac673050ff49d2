"""How much a caller may ask for."""

from dataclasses import dataclass

KIB = 2**10
MIB = 2**20

DELIMITERS = 1_000_000  # commas and opening brackets in a body: a bound on its values that needs no parsing

# Of a request with a constraint, which the gateway holds as data and writes anew for each attempt.
SCHEMA_BYTES = 256 * KIB
OPTION_BYTES = 64 * KIB  # all but messages, tools and the constraint
VALUES = 100_000
MODEL_NAME = 256

BODY_SECONDS = 30.0  # for a body to arrive
CALLERS = 1024  # for whom the gateway keeps what their own requests have taught

WORKERS = 2
JOB_CPU_SECONDS = 0.7


@dataclass(frozen=True, slots=True)
class Limits:
    """The limits that an operator may move."""

    body_bytes: int = 8 * MIB
    calls_per_key: int = 256
    calls: int = 1024
    deadline: float = 600.0

    @property
    def bytes_per_key(self) -> int:
        """Of bodies in flight."""
        return max(4 * self.body_bytes, 32 * MIB)

    @property
    def bytes(self) -> int:
        return 3 * self.bytes_per_key

    @property
    def worker_bytes(self) -> int:
        """The JSON parser reserves many times the size of its input."""
        return 48 * max(self.body_bytes, 8 * MIB)

"""Each team's limits on requests and tokens a minute.

A call's tokens are known only when it ends, and by then many more may have begun. So a call pays a forecast before
it starts. What it paid too much goes to the team's next call, and what it paid too little is counted when it ends.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from math import ceil
from time import monotonic

from nimkit_gateway.errors import GatewayError
from nimkit_gateway.key_entries import Key
from nimkit_gateway.tasks import Tasks
from nimkit_gateway.windows import WINDOW_SECONDS, Windows

_MOST_ALLOWANCES = 16_384
_MOST_UNITS = 1000  # a window holds an entry for each unit, so a large limit has large units
_FIRST_FORECAST = 256  # tokens beyond the prompt, until one of the team's calls has ended
_FIRST_CALLS = 50  # that forecast is lowered so that a small limit lets this many begin
_LEARNING_RATE = 0.2


class Allowance:
    """One limit of one team, as this replica draws on it."""

    def __init__(self, windows: Windows, team: str, what: str, limit: int) -> None:
        self._windows = windows
        self._name = f"{team}/{what}/{limit}"
        self._refusal = f"This key's team has reached its limit of {limit:,} {what} a minute. Try again later."
        self._unit = ceil(limit / _MOST_UNITS)
        self._units = limit // self._unit
        self._credit = 0
        self._credit_expires = 0.0

    async def take(self, amount: int) -> int:
        """What was taken: the amount, or a whole minute's worth if that is less."""
        amount = min(amount, self._units * self._unit)
        if monotonic() > self._credit_expires:  # it has left the window, so it would be used on top of the limit
            self._credit = 0
        from_credit = min(self._credit, amount)
        self._credit -= from_credit
        units = ceil((amount - from_credit) / self._unit)
        if not units:
            return amount
        if not await self._windows.take(self._name, units, self._units):
            self._credit += from_credit
            wait = await self._windows.seconds_until_room(self._name, units, self._units)
            raise GatewayError(429, "rate_limited", self._refusal, retry_after=ceil(wait))
        self._credit += units * self._unit - (amount - from_credit)
        self._credit_expires = monotonic() + WINDOW_SECONDS
        return amount

    def correct(self, taken: int, used: int, tasks: Tasks) -> None:
        self._credit += taken - used
        if self._credit < 0:
            units = ceil(-self._credit / self._unit)
            self._credit += units * self._unit
            tasks.start(self._windows.add(self._name, min(units, self._units)))


class Forecast:
    """How many tokens a team's calls take beyond the estimate of their prompts."""

    def __init__(self, limit: int) -> None:
        self._excess: float = min(_FIRST_FORECAST, limit // _FIRST_CALLS)
        self._calls = 0

    def tokens(self, prompt: int) -> int:
        return max(1, round(prompt + self._excess))

    def learn(self, prompt: int, used: int) -> None:
        self._calls += 1
        rate = max(_LEARNING_RATE, 1 / self._calls)
        self._excess += rate * (used - prompt - self._excess)


@dataclass(slots=True)
class Reservation:
    allowance: Allowance
    forecast: Forecast
    prompt: int
    taken: int


class Rates:
    def __init__(self, windows: Windows) -> None:
        self._allowance = lru_cache(_MOST_ALLOWANCES)(lambda *names: Allowance(windows, *names))
        self._forecast = lru_cache(_MOST_ALLOWANCES)(lambda team, model, limit: Forecast(limit))
        self._tasks = Tasks()

    async def admit(self, key: Key, model: str | None, prompt: int | None) -> Reservation | None:
        """`prompt` is an estimate of its tokens, or None for a request that spends none."""
        reservation = None
        if key.tokens_per_minute and prompt is not None:  # first, since only tokens can be given back
            allowance = self._allowance(key.team, "tokens", key.tokens_per_minute)
            forecast = self._forecast(key.team, model, key.tokens_per_minute)
            reservation = Reservation(allowance, forecast, prompt, await allowance.take(forecast.tokens(prompt)))
        try:
            if key.requests_per_minute:
                await self._allowance(key.team, "requests", key.requests_per_minute).take(1)
        except BaseException:
            self.settle(reservation, 0)
            raise
        return reservation

    def settle(self, reservation: Reservation | None, used: int) -> None:
        if reservation is None:
            return
        reservation.allowance.correct(reservation.taken, used, self._tasks)
        if used:
            reservation.forecast.learn(reservation.prompt, used)

    async def close(self) -> None:
        await self._tasks.finish()

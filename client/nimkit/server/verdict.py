"""What is known of one model's spellings, shared by all calls and kept up to date."""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from time import monotonic

from nimkit.errors import DeadlineExceeded, ServerBusy
from nimkit.protocol.spellings import SCHEMA_SPELLINGS, SPELLINGS, Mode
from nimkit.server.probe import Finding, Prober
from nimkit.server.retries import Line
from nimkit.server.shared import SharedWork
from nimkit.types.steps import Deadline, Flow

PROBE_SECONDS = 60.0
_BURST, _SECONDS_PER_PROBE = 3, 10.0


@dataclass(frozen=True, slots=True)
class Capabilities:
    """`mode` is what calls will use. Unless `conclusive`, a probe could not tell and will be repeated."""

    model: str
    mode: Mode
    conclusive: bool
    spellings: Mapping[Mode, Finding]
    served_by: str | None = None
    """Set when the server says that it is nimkit's "mock" or "gateway"."""

    @property
    def strict(self) -> bool:
        return self.mode in self.spellings and self.spellings[self.mode].strict


@dataclass(slots=True)
class Verdict:
    expires: float
    findings: dict[Mode, Finding] = field(default_factory=dict)

    def status(self, mode: Mode) -> str:
        return self.findings[mode].status if mode in self.findings else "unknown"

    def best(self, avoid: Container[Mode] = ()) -> Mode | None:
        """The highest proven rung; None while a schema might yet be enforced by a spelling that is unknown."""
        settled = True
        for mode in SPELLINGS:
            if mode not in avoid:
                status = self.status(mode)
                if status == "enforced" and (settled or mode in SCHEMA_SPELLINGS):
                    return mode
                settled &= status != "unknown"
        return "prompt" if settled else None


class Detector:
    """Probes only as far down the ladder as a call needs, once for all the calls that need it."""

    def __init__(self, prober: Prober, lifetime: float) -> None:
        self._prober = prober
        self._lifetime = lifetime
        self._probing = SharedWork()
        self._allowance = _Allowance()
        self._last_proven: Mode = "prompt"
        self.verdict = Verdict(monotonic() + lifetime)

    def choose(self, line: Line, avoid: Container[Mode] = ()) -> Flow[tuple[Mode, bool]]:
        """The mode to use, and whether the probes could tell."""
        if self.verdict.expires <= monotonic():
            self.void(self.verdict)
        while (mode := self.verdict.best(avoid)) is None:
            verdict = self.verdict
            doubted = any(finding.status == "unknown" for finding in verdict.findings.values())
            if doubted and not self._probing.running and not self._allowance.take():
                break
            yield from self._probing.join(self._survey(line, verdict, avoid), line.deadline)
            if verdict.best(avoid) is None and any(f.status == "unknown" for f in verdict.findings.values()):
                break
            if (mode := verdict.best(avoid)) is not None:
                break
        if mode is None:
            usable = self._last_proven not in avoid and self.verdict.status(self._last_proven) == "unknown"
            return self._last_proven if usable else "prompt", False
        if not avoid:
            self._last_proven = mode
        return mode, True

    def survey_all(self, line: Line) -> Flow[None]:
        for mode in SPELLINGS:
            if mode not in self.verdict.findings:
                yield from self._survey(line, self.verdict, set(SPELLINGS) - {mode})

    def void(self, verdict: Verdict) -> None:
        """Forget a verdict, unless another call has replaced it already."""
        if verdict is self.verdict:
            self.verdict = Verdict(monotonic() + self._lifetime)

    def doubt(self, verdict: Verdict) -> None:
        """Have a verdict proven again, at a bounded rate: one bad schema must not cause a probe per call."""
        if verdict is self.verdict and self._allowance.take():
            self.void(verdict)

    def _survey(self, line: Line, verdict: Verdict, avoid: Container[Mode]) -> Flow[None]:
        for mode in SPELLINGS:
            if mode in avoid or verdict.status(mode) != "unknown":
                continue
            # Half of the time at most, so that the call can still be made if the probe stalls.
            patience = Deadline(min(PROBE_SECONDS, line.deadline.check() / 2))
            try:
                finding = yield from self._prober.probe(replace(line, deadline=patience), mode)
            except (ServerBusy, DeadlineExceeded) as error:
                verdict.findings[mode] = Finding("unknown", str(error))
                return
            verdict.findings[mode] = finding
            if finding.status == "enforced":
                return


class _Allowance:
    """A token bucket for probes that repeat an earlier one."""

    def __init__(self) -> None:
        self._full_at = 0.0

    def take(self) -> bool:
        now = monotonic()
        if self._full_at - now > (_BURST - 1) * _SECONDS_PER_PROBE:
            return False
        self._full_at = max(self._full_at, now) + _SECONDS_PER_PROBE
        return True

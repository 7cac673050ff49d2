"""Which servers answer for a model's name."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Route:
    name: str | None
    """As callers name the model. None leaves the choice to the only server."""
    checks_tools: bool = True

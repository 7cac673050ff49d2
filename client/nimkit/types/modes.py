"""The ways to ask a server for a constraint."""

from typing import Literal, get_args

Mode = Literal["json_schema", "structured_outputs", "guided_json", "nvext", "json_object", "prompt"]

MODES: tuple[Mode, ...] = get_args(Mode)
"""Best first."""

CONSTRAINED_MODES = MODES[:-1]
SCHEMA_MODES = MODES[:-2]

"""The hash of a row: of all that its answer depends on. An earlier answer is kept only under the same hash."""

from __future__ import annotations

import json
from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from nimkit.schema import contract_for

_ONLY_DECIDE_WHETHER_ANSWERED = ("repairs", "retries", "deadline")
"""Every other option counts as one that changes an answer."""


class Hashes:
    def __init__(self, schema: Any, model: str, options: Mapping[str, Any], *, is_extraction: bool = False) -> None:
        contract = contract_for(schema)
        code = None
        if contract.is_type:
            from nimkit_jobs.code_digest import code_digest  # pydantic is slow to import

            code = code_digest(schema)
        counted = {name: value for name, value in options.items() if name not in _ONLY_DECIDE_WHETHER_ANSWERED}
        if is_extraction:
            counted["task"] = "extract"
        self.may_have_version_1 = not is_extraction and "examples" not in options
        """Release 0.1.0 had neither."""
        self._head_of_version_1 = f"{contract.fingerprint}\n{json.dumps(model)}\n"
        self._head = f"{self._head_of_version_1}{json.dumps([code, counted], sort_keys=True, default=str)}\n"

    def current(self, prompt_json: str) -> str:
        return _digest(self._head + prompt_json)

    def of_version_1(self, prompt_json: str) -> str:
        """It covered neither a type's code nor the options."""
        return _digest(self._head_of_version_1 + prompt_json)


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:32]

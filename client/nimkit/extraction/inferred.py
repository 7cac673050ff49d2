"""The mark for a field that is the model's judgement."""

from __future__ import annotations

from typing import Any

from nimkit.schema.sparse import INFERRED


class Inferred:
    """`Annotated[str, Inferred]` is not looked for in the text: a summary, a sum, a date worked out from "tomorrow"."""

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: Any) -> dict[str, Any]:
        return {**handler(core_schema), INFERRED: True}

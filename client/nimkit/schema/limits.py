"""How large a schema may be. Past a limit it is refused at once, with a `SchemaError`."""

from __future__ import annotations

MAX_BYTES = 2_000_000
"""The schema as compact JSON."""

MAX_DEPTH = 100
"""Levels of JSON nesting, and steps in a row through `$ref`, `allOf` and the like on one value."""

MAX_SUBSCHEMAS = 50_000

MAX_DEFINITIONS = 5_000
"""Different targets of `$ref`."""

MAX_PATTERN_SIZE = 2_000_000
"""All regular expressions together, with counted repeats unrolled; `patterns.cost` weighs each."""

MAX_BACKTRACKING = 200_000
"""Steps that a pattern with look-around or back-references may take on one string, which then fails."""

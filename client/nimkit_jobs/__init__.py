"""Work on files and tables: input, batch jobs, evaluation and the figures of a trace."""

from typing import TYPE_CHECKING

__all__ = ["ExtractColumns", "GenerateColumns"]

if TYPE_CHECKING:
    from nimkit_jobs.tables.frames import ExtractColumns, GenerateColumns
else:

    def __getattr__(name: str) -> object:
        """The tables load on first use, since every command imports this package and few need them."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from nimkit_jobs.tables import frames

        return getattr(frames, name)

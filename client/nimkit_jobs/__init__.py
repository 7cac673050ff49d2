"""Work on files and tables: input, batch jobs, evaluation and the figures of a trace."""

from nimkit_jobs.tables.frames import ExtractColumns, GenerateColumns

__all__ = ["ExtractColumns", "GenerateColumns"]

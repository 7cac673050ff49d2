"""What only commands need: input files, batch jobs, evaluation and the figures of a trace."""

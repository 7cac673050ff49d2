"""nimkit beside other clients, on the mock: `speed`, `faults` and `soak` each run with `python -m`."""

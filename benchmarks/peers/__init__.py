"""nimkit beside other clients, on the mock: `speed`, `faults, accuracy` and `soak` each run with `python -m`."""

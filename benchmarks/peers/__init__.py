"""nimkit beside other clients: `speed`, `faults`, `accuracy` and `soak` each run with `python -m`."""

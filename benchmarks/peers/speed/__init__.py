"""Client CPU on every path: `rows` says what is compared, `paths` does it, and `timing` takes turns."""

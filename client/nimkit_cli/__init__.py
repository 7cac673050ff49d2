"""The `nimkit` command: arguments and printing, no logic."""

from nimkit_cli.app import main

__all__ = ["main"]

"""Ends a blocked read or write at its deadline, by shutting the socket from one thread that serves all calls.

A socket's own time-out starts anew with each byte, so it never ends a server that trickles.
"""

from __future__ import annotations

import math
import os
import socket
from contextlib import suppress
from threading import Condition, RLock, Thread
from time import monotonic

from nimkit.types.steps import Deadline

_LONGEST_SLEEP = 60.0


class Alarm:
    """Guards the socket of one request. Any thread may call its methods."""

    def __init__(self) -> None:
        self._socket: socket.socket | None = None
        self._has_fired = False

    def set(self, deadline: Deadline) -> None:
        _watchdog.add(self, monotonic() + deadline.left())

    def clear(self) -> None:
        with _watchdog.lock:
            self._socket = None
            _watchdog.remove(self)

    def guard(self, connection: socket.socket | None) -> None:
        """The request uses this socket from now on, or none. One that comes after the alarm is shut at once."""
        with _watchdog.lock:
            self._socket = connection
            if self._has_fired:
                self.fire()

    def fire(self) -> None:
        with _watchdog.lock, suppress(OSError):
            self._has_fired = True
            if self._socket is not None:
                # Not a TLS socket's own method, which drops the encryption under a thread that is still writing.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)


class _Watchdog:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = RLock()
        self._sooner = Condition(self.lock)
        self._due: dict[Alarm, float] = {}
        self._wakes_at = math.inf
        self._is_running = False

    def add(self, alarm: Alarm, due: float) -> None:
        with self.lock:
            self._due[alarm] = due
            if not self._is_running:
                Thread(target=self._run, name="nimkit-watchdog", daemon=True).start()
                self._is_running = True
            elif due < self._wakes_at:  # seldom, as calls tend to have the same deadline
                self._sooner.notify()

    def remove(self, alarm: Alarm) -> None:
        with self.lock:
            self._due.pop(alarm, None)

    def _run(self) -> None:
        with self.lock:
            while True:
                now = monotonic()
                for alarm, due in list(self._due.items()):
                    if due <= now:
                        self.remove(alarm)
                        alarm.fire()
                self._wakes_at = min([now + _LONGEST_SLEEP, *self._due.values()])
                self._sooner.wait(self._wakes_at - now)


_watchdog = _Watchdog()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_watchdog.reset)  # a child must not shut its parent's sockets

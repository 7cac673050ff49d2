"""Background threads for work that may never return.

An executor will not do: a hung function keeps one of its few threads for good, and the process from exiting.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, TypeAlias, TypeVar

from nimkit.types.steps import Deadline

T = TypeVar("T")

_Inbox: TypeAlias = SimpleQueue[tuple[Callable[[], Any], Future[Any]]]

_IDLE_SECONDS = 5.0
_idle: list[_Inbox] = []  # one for each thread that waits for work

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)  # a child has none of its parent's threads


def in_background(function: Callable[[], T]) -> Future[T]:
    """Call a function at once in a daemon thread: an idle one if there is any, or else a new one."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        Thread(target=_serve, args=[inbox], name="nimkit-background", daemon=True).start()
    future = _running_future()
    inbox.put((partial(copy_context().run, function), future))
    return future


def to_completion(function: Callable[[], T]) -> Future[T]:
    """Call a function in a thread that the process waits for before it exits."""
    future = _running_future()

    def run() -> None:
        report = _call(function, future)
        report()

    Thread(target=copy_context().run, args=[run], name="nimkit-write", daemon=False).start()
    return future


def wait_for(future: Future[Any], deadline: Deadline) -> None:
    try:
        future.exception(timeout=max(0, deadline.left()))
    except TimeoutError:
        raise deadline.error() from None


def _running_future() -> Future[Any]:
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()  # from here on, no waiter can cancel it
    return future


def _serve(inbox: _Inbox) -> None:
    while True:
        try:
            function, future = inbox.get(timeout=_IDLE_SECONDS)
        except Empty:
            try:
                _idle.remove(inbox)
            except ValueError:
                continue  # it was taken just now, so work is on its way
            return
        report = _call(function, future)
        _idle.append(inbox)  # before the caller wakes, so that its next job finds this thread
        report()
        del function, future, report  # an idle thread should keep no reply alive


def _call(function: Callable[[], T], future: Future[T]) -> Callable[[], None]:
    """Call the function, and return what puts its outcome into the future."""
    try:
        return partial(future.set_result, function())
    except StopIteration:  # an asyncio future cannot carry it, and would never end
        return partial(future.set_exception, RuntimeError("StopIteration"))
    except BaseException as error:
        return partial(future.set_exception, error)

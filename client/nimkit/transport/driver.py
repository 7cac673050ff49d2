"""Runs a flow in the calling thread."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Generator, Iterable
from concurrent.futures import Future, wait
from contextvars import copy_context
from queue import SimpleQueue
from threading import Thread
from time import sleep
from typing import Any, Generic, TypeVar

from nimkit.transport.async_driver import within
from nimkit.transport.http import Channel, Pool
from nimkit.transport.schedule import Schedule
from nimkit.types.steps import Await, Block, Deadline, Fetch, Flow, HangUp, Partial, Read, Sleep, Step, Wait

T = TypeVar("T")


class Driver(Generic[T]):
    value: T

    def __init__(self, pool: Pool, flow: Flow[T]) -> None:
        self._channel = Channel(pool)
        self._flow = flow

    def run(self) -> T:
        while self.advance():
            pass
        return self.value

    def advance(self) -> Partial | None:
        """Run up to the next partial, or to the end, which sets `value`."""
        try:
            step = next(self._flow)
            while not isinstance(step, Partial):
                try:
                    outcome = self._perform(step)
                except BaseException as error:
                    step = self._flow.throw(error)
                else:
                    step = self._flow.send(outcome)
        except StopIteration as end:
            self.value = end.value
            self.close()
            return None
        except BaseException:
            self.close()
            raise
        return step

    def close(self) -> None:
        self._channel.hang_up()
        self._flow.close()

    def _perform(self, step: Step) -> Any:
        match step:
            case Read():
                return self._channel.read(step.deadline)
            case Fetch():
                return self._channel.fetch(step)
            case HangUp():
                self._channel.hang_up()
            case Sleep():
                sleep(step.seconds)
            case Wait():
                if wait([step.future], step.deadline.check()).not_done:
                    raise step.deadline.error()
            case Block():
                return step.function()
            case Await():
                return _finish(step.awaitable, step.deadline)
        return None


def run_batch(pool: Pool, batch: Schedule[T], prompts: Iterable[Any]) -> Generator[tuple[int, T]]:
    source = iter(prompts)
    jobs: SimpleQueue[tuple[int, Flow[T]] | None] = SimpleQueue()
    finished: SimpleQueue[tuple[int, T | None, BaseException | None]] = SimpleQueue()
    workers = 0

    def work() -> None:
        for index, flow in iter(jobs.get, None):
            try:
                finished.put((index, Driver(pool, flow).run(), None))
            except BaseException as error:
                finished.put((index, None, error))

    try:
        while True:
            while not finished.empty():
                batch.finish(*finished.get())
            # One out and one in by turns: neither a slow source nor a slow reader holds up the other.
            if ready := batch.ready():
                yield ready
            if batch.has_room():
                try:
                    jobs.put(batch.start(next(source)))
                except Exception as error:
                    batch.stop_reading(error)
                if workers < batch.running:
                    _in_background(work)
                    workers += 1
            elif not ready:
                if not batch.running:
                    return
                batch.finish(*finished.get())
    finally:
        batch.close()
        for _ in range(workers):
            jobs.put(None)


def _finish(awaitable: Awaitable[T], deadline: Deadline) -> T:
    """In a thread of its own, since this one may be inside a running loop, as in a notebook."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(asyncio.run(within(deadline, awaitable)))
        except BaseException as error:
            outcome.set_exception(error)

    _in_background(run)
    return outcome.result()


def _in_background(function: Callable[[], None]) -> None:
    """A daemon, unlike an executor's threads: Ctrl-C must not wait for the slowest reply."""
    Thread(target=copy_context().run, args=[function], daemon=True).start()

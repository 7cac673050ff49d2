"""Runs a flow in the calling thread."""

from __future__ import annotations

from collections.abc import Awaitable, Generator, Iterable
from queue import SimpleQueue
from time import sleep
from typing import Any, Generic, TypeVar

from nimkit.transport.channels import Channel
from nimkit.transport.http import Pool
from nimkit.transport.schedule import AllAtOnce, Schedule
from nimkit.transport.threads import in_background, wait_for
from nimkit.types.steps import Await, Block, Deadline, Fetch, Flow, Gather, HangUp, Partial, Read, Sleep, Step, Wait

T = TypeVar("T")


class Driver(Generic[T]):
    value: T

    def __init__(self, pool: Pool, flow: Flow[T]) -> None:
        self._pool = pool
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

    def cancel(self) -> None:
        """From any thread: hang up, and end the flow with CancelledError as a cancelled task would."""
        self._channel.cancel()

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
                wait_for(step.future, step.deadline)
            case Block():
                # In the caller's thread, though no deadline can end it there: it may use objects that are bound
                # to that thread, such as a sqlite3 connection.
                return step.function()
            case Gather():
                values: dict[int, Any] = dict(run_batch(self._pool, AllAtOnce(step.concurrency), step.flows))
                return [values[index] for index in range(len(values))]
            case Await():
                return _finish(step.awaitable, step.deadline)
        return None


def run_batch(pool: Pool, batch: Schedule[T], prompts: Iterable[Any]) -> Generator[tuple[int, T]]:
    source = iter(prompts)
    drivers: dict[int, Driver[T]] = {}
    jobs: SimpleQueue[int | None] = SimpleQueue()
    finished: SimpleQueue[tuple[int, T | None, BaseException | None]] = SimpleQueue()
    workers = 0

    def work() -> None:
        for index in iter(jobs.get, None):
            try:
                finished.put((index, drivers[index].run(), None))
            except BaseException as error:
                finished.put((index, None, error))
            del drivers[index]

    def start_next() -> None:
        try:
            index, flow = batch.start(next(source))
        except Exception as error:
            batch.stop_reading(error)
        else:
            drivers[index] = Driver(pool, flow)
            jobs.put(index)

    try:
        while True:
            while not finished.empty():
                batch.finish(*finished.get())
            # One out and one in by turns: neither a slow source nor a slow reader holds up the other.
            if ready := batch.ready():
                yield ready
            if batch.has_room():
                start_next()
                if workers < batch.running:
                    in_background(work)
                    workers += 1
            elif not ready:
                if not batch.running:
                    return
                batch.finish(*finished.get())
    finally:
        batch.close()
        for driver in drivers.copy().values():
            driver.cancel()
        for _ in range(workers):
            jobs.put(None)


def _finish(awaitable: Awaitable[T], deadline: Deadline) -> T:
    """In another thread, since this one may be inside a running loop, as in a notebook."""
    import asyncio  # sync programs start without it

    from nimkit.transport.async_driver import within

    running = in_background(lambda: asyncio.run(within(deadline, awaitable)))
    wait_for(running, deadline)  # the function may block its loop, or ignore being cancelled
    return running.result()

"""A call whose partial values can be read while it runs."""

from __future__ import annotations

from threading import Lock
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from nimkit.errors import UsageError
from nimkit.types.result import Result
from nimkit.types.steps import Partial

if TYPE_CHECKING:
    from nimkit.transport.async_driver import AsyncDriver
    from nimkit.transport.driver import Driver

T = TypeVar("T")


class _Progress(Generic[T]):
    attempt = 1
    """Rises when the partials start over: what was shown so far is void."""

    _ended = False
    _failure: BaseException | None = None

    def _take(self, partial: Partial | None, end: type[Exception]) -> Any:
        if self._failure:  # of the call, or of a close while this reader waited
            raise self._failure
        if partial is None:
            self._ended = True
            raise end
        self.attempt = partial.attempt
        return partial.value

    def _running(self) -> bool:
        if self._failure:
            raise self._failure
        return not self._ended

    def _abandon(self) -> None:
        if not self._ended and not self._failure:
            self._failure = UsageError("the stream was closed before its end. Call result() inside the block.")


class Stream(_Progress[T]):
    """Iterate for plain, unvalidated data so far. Leaving the `with` block stops the server's work."""

    def __init__(self, driver: Driver[Result[T]]) -> None:
        self._driver = driver
        self._driving = Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        partial = None
        with self._driving:
            try:
                if self._running():
                    partial = self._driver.advance()
            except BaseException as error:
                self._failure = self._failure or error
            if self._failure:
                self._driver.close()
            return self._take(partial, StopIteration)

    def result(self) -> Result[T]:
        """Read to the end, and give what `generate` would."""
        for _ in self:
            pass
        return self._driver.value

    def close(self) -> None:
        """From any thread. A reader that is waiting gets an error."""
        self._abandon()
        if not self._driving.acquire(blocking=False):
            self._driver.cancel()  # the connection is the reader's to give back
            return
        try:
            self._driver.close()
        finally:
            self._driving.release()


class AsyncStream(_Progress[T]):
    """`Stream`, for `async with` and `async for`."""

    def __init__(self, driver: AsyncDriver[Result[T]]) -> None:
        self._driver = driver

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        try:
            partial = await self._driver.advance() if self._running() else None
        except Exception as error:
            self._failure = self._failure or error
            partial = None
        except BaseException as error:  # a task's cancellation must reach it as it is
            self._failure = error
            raise
        return self._take(partial, StopAsyncIteration)

    async def result(self) -> Result[T]:
        async for _ in self:
            pass
        return self._driver.value

    async def aclose(self) -> None:
        self._abandon()
        await self._driver.close()

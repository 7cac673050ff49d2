"""The pytest plugin. Every user's pytest loads it, so the server is imported only when a mock starts."""

from collections.abc import Iterator

import pytest

from nimkit_mock.mock import Mock


@pytest.fixture
def nim_mock() -> Iterator[Mock]:
    """A started mock NIM of this test's own, at `nim_mock.url`."""
    with Mock() as mock:
        yield mock

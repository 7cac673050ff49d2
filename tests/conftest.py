import asyncio
import os
import signal
from contextlib import ExitStack

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")

# A background job inherits an ignored SIGINT, and would pass that on to the commands whose Ctrl-C is tested.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="count a skipped test as a failure")


def _unless_skipped(report, config):
    if report.skipped and config.getoption("--fail-on-skip"):
        report.outcome, report.longrepr = "failed", f"not allowed to skip: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _unless_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _unless_skipped((yield), collector.config)


@pytest.fixture(autouse=True)
def no_ambient_server(monkeypatch):
    """A developer's own server and key must never reach a test."""
    for name in ("NIM_BASE_URL", "NIM_MODEL", "NIM_API_KEY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def engine_url():
    return os.environ.get("NIMKIT_TEST_URL") or pytest.skip("set NIMKIT_TEST_URL to a real inference server")


@pytest.fixture(params=["sync", "async"])
def connect(request):
    """Makes clients, sync in one run of the test and async in the other, and closes them."""
    import nimkit
    from tests.clients import Blocking

    with asyncio.Runner() as runner, ExitStack() as stack:

        def make(*args, **kwargs):
            if request.param == "sync":
                return stack.enter_context(nimkit.Client(*args, **kwargs))
            return stack.enter_context(Blocking(nimkit.AsyncClient(*args, **kwargs), runner))

        yield make


@pytest.fixture
def no_backoff(monkeypatch):
    """Retries without their pauses."""
    monkeypatch.setattr("nimkit.server.retries._BACKOFF", lambda state: 0.001)
    monkeypatch.setattr("nimkit.server.health._SETTLE_SECONDS", 0)

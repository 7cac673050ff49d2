"""Tests here write to the cluster of the current kubectl context, so they run only when asked to."""

import os

import pytest

from tests.cluster.support import Namespace, fresh_namespace, run


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.cluster)
    item.add_marker(pytest.mark.xdist_group("cluster"))  # one at a time: they compete for the GPUs
    if not item.get_closest_marker("timeout"):
        item.add_marker(pytest.mark.timeout(420))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and report.when == "call":
        namespaces = [value for value in item.funcargs.values() if isinstance(value, Namespace)]
        report.sections += [(f"namespace {namespace.name}", namespace.state()) for namespace in namespaces]
    return report


@pytest.fixture(scope="session", autouse=True)
def image():
    """The kit's image, as the chart's values name one."""
    reference = os.environ.get("NIMKIT_TEST_IMAGE") or pytest.skip(
        "set NIMKIT_TEST_IMAGE to the repository:tag of the kit's image in a cluster that tests may write to"
    )
    if run("kubectl", "get", "--raw", "/readyz", "--request-timeout", "5s", check=False).returncode:
        pytest.skip("kubectl reaches no cluster")
    repository, _, tag = reference.rpartition(":")
    return {"repository": repository, "tag": tag}


@pytest.fixture
def mock_values(image):
    return {"mock": {"enabled": True, "image": dict(image)}}


@pytest.fixture
def namespace():
    with fresh_namespace() as namespace:
        yield namespace


@pytest.fixture
def restricted_namespace():
    with fresh_namespace(restricted=True) as namespace:
        yield namespace

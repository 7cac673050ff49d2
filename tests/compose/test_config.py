"""What Compose makes of the files. No engine is needed."""

import json
import re
from pathlib import Path

import pytest

from tests.compose.support import COMPOSE_FILE, DEPLOY, SETTINGS, compose

pytestmark = pytest.mark.external

CDI_FILE = DEPLOY / "compose.cdi.yaml"


def services(profiles, *flags, **settings):
    done = compose(*flags, "config", "--format", "json", COMPOSE_PROFILES=profiles, **settings)
    assert not done.stderr  # such as a warning that a variable is not set
    return json.loads(done.stdout)["services"]


def devices(service):
    return service["deploy"]["resources"]["reservations"]["devices"]


@pytest.mark.parametrize(
    ("profiles", "expected"),
    [
        ("gpu", {"nim", "prepare-cache"}),
        ("mock", {"mock"}),
        ("monitoring", {"prometheus", "grafana"}),
        ("gateway", {"gateway"}),
        ("mock,gateway", {"mock", "gateway"}),
        ("gpu,gateway,monitoring", {"nim", "prepare-cache", "gateway", "prometheus", "grafana"}),
    ],
)
def test_each_profile_is_accepted_with_no_setting(profiles, expected):
    assert set(services(profiles)) == expected


def test_only_the_gateway_can_be_published_beyond_loopback():
    def addresses(**settings):
        return {
            name: port["host_ip"]
            for name, service in services("*", **settings).items()
            for port in service.get("ports", [])
        }

    loopback = dict.fromkeys(["nim", "mock", "gateway", "prometheus", "grafana"], "127.0.0.1")
    assert addresses() == loopback
    assert addresses(GATEWAY_ADDRESS="0.0.0.0") == loopback | {"gateway": "0.0.0.0"}


def test_the_gateways_metrics_port_is_not_published():
    assert [port["target"] for port in services("gateway")["gateway"]["ports"]] == [8080]


@pytest.mark.parametrize(("settings", "count"), [({}, 1), ({"NIM_GPUS": "4"}, 4), ({"NIM_GPUS": "all"}, -1)])
def test_nim_reserves_the_gpus_asked_for(settings, count):
    nim = services("gpu", **settings)["nim"]
    assert devices(nim) == [{"driver": "nvidia", "count": count, "capabilities": ["gpu"]}]


def test_the_cdi_file_replaces_the_reservation():
    nim = services("gpu", "--file", CDI_FILE)["nim"]
    assert devices(nim) == [{"driver": "cdi", "device_ids": ["nvidia.com/gpu=all"], "capabilities": ["gpu"]}]


def test_the_routes_file_gives_the_gateway_a_folder_in_place_of_its_url():
    gateway = services("gateway", "--file", DEPLOY / "compose.routes.yaml")["gateway"]
    (folder,) = gateway["volumes"]
    assert (folder["source"], folder["read_only"]) == (str(DEPLOY / "gateway"), True)
    assert f"--routes={folder['target']}/routes.yaml" in gateway["command"] and "--url" not in gateway["command"]


def test_a_setting_reaches_nim_only_when_it_is_set():
    environment = services("gpu", NGC_API_KEY="a-key")["nim"]["environment"]
    assert {name: value for name, value in environment.items() if value is not None} == {"NGC_API_KEY": "a-key"}


def test_the_cache_is_a_volume_or_a_folder(tmp_path):
    for settings, kind in [({}, "volume"), ({"NIM_CACHE": str(tmp_path)}, "bind")]:
        (cache,) = services("gpu", **settings)["nim"]["volumes"]
        assert (cache["type"], cache["target"]) == (kind, "/opt/nim/.cache")


def test_every_mounted_file_exists():
    mounts = [mount for service in services("*").values() for mount in service.get("volumes", [])]
    sources = [Path(mount["source"]) for mount in mounts if mount["type"] == "bind"]
    assert sources
    assert [source for source in sources if not source.exists()] == []


def test_the_example_lists_every_setting_with_its_default():
    text = COMPOSE_FILE.read_text() + CDI_FILE.read_text()
    defaults = dict(re.findall(r"\$\{(\w+):-(.*?)\}", text))
    passed_by_name = re.findall(r"^ +- ([A-Z]\w+)(?: #.*)?$", text.replace("- CMD", ""), re.MULTILINE)
    assert set(SETTINGS) == {*defaults, *passed_by_name}
    assert defaults.items() <= SETTINGS.items()

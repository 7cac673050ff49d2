import json
import socket

from tests.support import cli


def test_probe_prints_a_table_and_says_that_a_mock_is_one(nim_mock):
    nim_mock.configure(profile="vllm-0.6")
    done = cli("probe", "--url", nim_mock.url)
    verdicts = [line.split()[2] for line in done.stdout.splitlines()[4:9]]
    assert (done.returncode, verdicts) == (0, ["ignored", "rejected", "enforced", "rejected", "enforced"])
    assert "The SDK will use: guided_json" in done.stdout and "mock" in done.stderr


def test_probe_prints_json(nim_mock):
    report = json.loads(cli("probe", "--url", nim_mock.url, "--json").stdout)
    assert (report["mode"], report["spellings"]["nvext"]["status"]) == ("json_schema", "ignored")


def test_a_missing_url_is_wrong_usage_and_a_dead_server_a_failure():
    assert cli("probe").returncode == 2
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        done = cli("probe", "--url", f"http://127.0.0.1:{closed.getsockname()[1]}")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("error: ") and "Traceback" not in done.stderr


def test_the_demo_shows_an_invented_value_three_servers_a_truncation_and_a_repair():
    done = cli("demo")
    assert done.returncode == 0 and "mock" in done.stdout.splitlines()[0]
    assert [line.split()[1] for line in done.stdout.splitlines() if line.startswith("  mode")] == [
        "nvext", "json_schema", "prompt"
    ]  # fmt: skip
    assert "truncated" in done.stdout and "sent back for repair" in done.stdout
    assert done.stdout.count("Order(customer='Ada', item='bolt', quantity=14)") == 3
    assert "dropped  $.due: the text does not state '2025-03-31'" in done.stdout
    assert "Invoice(number='R-1042', total=1250.0, due=None)" in done.stdout

"""Slips that would render and fail late, each beside the nearest values that are sound.

A render reports every problem, so slips of one kind share one.
"""

import pytest

from tests.chart.support import GATEWAY, INGRESS, MOCK, MONITOR, MULTI_NODE, NIM_1, ROUTE, env, notes, refusal, render

TOOLS = {"model": {"toolCallParser": "hermes"}}
MODEL_FREE = {"image": {"repository": "nvcr.io/nim/nvidia/vllm-model-free-nim", "tag": "2.1.5"}}
MODEL_FREE_1 = {"image": {"repository": "nvcr.io/nim/nvidia/llm-nim", "tag": "1.15.5"}}
FROM_A_MAP = {"valueFrom": {"configMapKeyRef": {"name": "settings", "key": "value"}}}


def assert_refused(values, *advice, **options):
    """The render stops with a line for each piece of advice, and with no other."""
    problems = [line for line in refusal(values, **options).splitlines() if line.startswith("- ")]
    assert [words for words in advice if not any(words in line for line in problems)] == [], problems
    assert len(problems) == len(advice), problems


@pytest.mark.parametrize(
    "path", [{"value": "/opt/nim/.cache"}, {"value": "/model-store-2"}, {"value": "/model-store/../x"}, FROM_A_MAP]
)
def test_a_cache_outside_the_volume_is_refused(path):
    assert_refused({"env": [{"name": "NIM_CACHE_PATH"} | path]}, "use model.nimCache")


def test_the_cache_may_be_anywhere_when_the_chart_keeps_no_weights():
    values = env(NIM_CACHE_PATH="/mine") | {"persistence": {"enabled": False}}
    assert render(values).env()["NIM_CACHE_PATH"] == "/mine"


@pytest.mark.parametrize(
    ("gateway", "published", "named"),
    [
        ({"keysSecret": "keys"}, INGRESS, "gateway.keysSecret"),
        ({"image": {"repository": "example.com/nimkit"}}, ROUTE, "gateway.image"),
        (env(A="b") | {"extraArgs": ["-v"]}, {"service": {"type": "NodePort"}}, "gateway.env, gateway.extraArgs"),
    ],
)
def test_nim_is_not_published_behind_a_gateway_that_is_off(gateway, published, named):
    assert_refused({"gateway": gateway} | published, f"gateway.enabled is false, so {named} would do nothing")


def test_unpublished_the_notes_warn_of_a_gateway_that_is_off():
    assert "nothing reads gateway.keysSecret" in notes({"gateway": {"keysSecret": "keys"}})
    assert "nothing reads" not in notes(INGRESS | GATEWAY) + notes({})


def test_a_label_is_no_way_past_the_gateway():
    assert_refused(GATEWAY | MONITOR, "networkPolicy.scrapeNamespaces must name")
    assert render(GATEWAY | MONITOR | {"networkPolicy": {"enabled": False}}).all("ServiceMonitor")


@pytest.mark.parametrize(
    ("values", "gpus"),
    [
        (NIM_1 | env(NIM_TENSOR_PARALLEL_SIZE="4", NIM_PIPELINE_PARALLEL_SIZE="2"), 8),
        (NIM_1 | env(NIM_MODEL_PROFILE="tensorrt_llm-h100-fp8-tp2-pp1-latency"), 2),
        (env(NIM_MODEL_PROFILE="vllm-bf16-tp4-pp1") | {"model": {"profile": "vllm-bf16-tp2-pp1"}}, 4),
        ({"customArgs": ["--tensor-parallel-size", "2", "--pipeline_parallel_size=3"]}, 6),
        ({"customArgs": ["-tp", "2"]} | env(NIM_PASSTHROUGH_ARGS="--seed 1 --pp-size 2"), 4),
        ({"customCommand": ["sh", "-c", "exec nim-serve --tp 2"]}, 2),
        ({"customArgs": ["--speculative-draft-tensor-parallel-size", "2", "-dp", "1"]}, 1),
        ({"customArgs": ["-dp", "2"], "resources": {"limits": {"nvidia.com/gpu": 2}}}, 2),
        (MULTI_NODE | env(NIM_TENSOR_PARALLEL_SIZE="4", NIM_PIPELINE_PARALLEL_SIZE="4"), 8),
    ],
)
def test_the_gpu_request_follows_parallelism_wherever_it_is_given(values, gpus):
    assert render(values).container()["resources"]["limits"] == {"nvidia.com/gpu": gpus}


def test_parallelism_that_disagrees_or_cannot_be_counted_is_refused():
    assert_refused(
        env(NIM_TENSOR_PARALLEL_SIZE="4") | {"customArgs": ["-tp=2"], "resources": {"limits": {"nvidia.com/gpu": 1}}},
        "NIM_TENSOR_PARALLEL_SIZE in env (4) and the flag -tp (2) differ",
        "takes 4 GPUs, and resources.limits gives 1",
    )
    assert_refused(
        {"env": [{"name": "NIM_TENSOR_PARALLEL_SIZE"} | FROM_A_MAP], "customArgs": ["--data-parallel-size", "2"]},
        "from valueFrom, so the chart cannot count the GPUs",
        "data parallelism, so the chart cannot count the GPUs",
    )


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        (TOOLS | {"customCommand": ["sh", "-c", "nim-serve"]}, "drop --enable-auto-tool-choice, --tool-call-parser"),
        (TOOLS | MOCK | {"customCommand": ["/bin/bash", "-lc"], "customArgs": ["nim-serve"]}, 'with "$@"'),
        ({"customCommand": ["env", "bash", "-eo", "pipefail", "-c", "run"], "customArgs": ["--a=1"]}, "drop --a:"),
        (TOOLS | {"customCommand": ["sh", "-c", 'nim-serve "$@"']}, "take --enable-auto-tool-choice for $0"),
        (MULTI_NODE | {"customCommand": ["sh", "-c", 'run "$@"']}, "take nim-serve-ray for $0"),
    ],
)
def test_a_shell_that_would_lose_flags_is_refused(values, advice):
    assert_refused(values, advice)


@pytest.mark.parametrize(
    ("values", "command"),
    [
        (TOOLS, ["sh", "-c", "--", 'exec nim-serve "$@"', "--"]),
        (TOOLS, ["sh", "-c", 'exec nim-serve "$0" "${@}"']),
        (TOOLS, ["sh", "start.sh", "-c", "settings.ini"]),
        (TOOLS, ["python3", "-c", "import serve"]),
        (TOOLS | NIM_1, ["sh", "-c", "exec nim-run"]),  # 1.x gets no flags
    ],
)
def test_a_command_that_loses_nothing_is_kept(values, command):
    assert render(values | {"customCommand": command}).container()["command"] == command


def test_several_words_in_one_item_are_refused_without_repeating_a_value():
    values = {"customCommand": ["python3 -m serve"], "customArgs": ["--api-key s3cret", "--override={ }"]}
    values["gateway"] = GATEWAY["gateway"] | {"extraArgs": ["--deadline 9"]}
    assert_refused(values, "customCommand starts with", "write --api-key=VALUE", "gateway.extraArgs has --deadline")
    assert "s3cret" not in refusal(values)


def test_a_name_that_no_service_can_have_is_refused():
    assert_refused({"service": {"name": "Llama"}}, "fullnameOverride", 'service.name "Llama"', release="llama-3.1")
    assert_refused({}, "starts with a letter", release="8b")
    assert_refused({"service": {"name": "nim-nimkit-pods"}}, "is kept for another Service")
    assert render({"fullnameOverride": "llama"}, release="llama-3.1").one("Service", "llama")


def test_sizes_and_resources():
    limits = {"nvidia.com/gpus": 1, "gpu": 1, "nvidia.com/gpu": 0.5, "memory": 24, "cpu": "4 cores", "ram": "1Gi"}
    assert_refused(
        {
            "persistence": {"size": "100GB"},
            "shmSize": "16g",
            "resources": {"limits": limits},
            "prewarm": {"resources": {"requests": {"memory": "512m"}}},
            "gateway": {"resources": {"limits": {"ephemeral-storage": "1 Gi"}}},
        },
        'persistence.size "100GB" is not a size',
        'shmSize "16g" is not a size',
        'resources.limits.memory "24" is not a size',
        'prewarm.resources.requests.memory "512m" is not a size',
        'gateway.resources.limits.ephemeral-storage "1 Gi" is not a size',
        "limits.nvidia.com/gpus is offered by no node: write nvidia.com/gpu",
        "limits.gpu is offered by no node",
        "limits.nvidia.com/gpu must be a whole number",
        'limits.cpu "4 cores" is not a number of cores',
        "limits.ram is not a resource",
    )
    limits = {"nvidia.com/gpu.shared": 1, "rdma/ib": 1, "hugepages-2Mi": "1.5G", "memory": 2**35, "cpu": 0.5}
    assert render({"resources": {"limits": limits}}).container()["resources"]["limits"] == limits


def test_volumes_and_mounts():
    mounts = {"dshm": "/dev/shm/", "cache": "/model-store", "absent": "/a", "twice": None}
    assert_refused(
        {
            "extraVolumes": [{"name": name, "emptyDir": {}} for name in ("dshm", "cache", "twice", "twice")],
            "extraVolumeMounts": [{"name": name, "mountPath": path} for name, path in mounts.items()],
            "initContainers": {"extraInit": [{"volumeMounts": [{"name": "model-store"}, {"name": "other"}]}]},
        },
        'extraVolumes has "dshm", and so has the pod already: set shmSize',
        'extraVolumes has "twice"',
        "a second volume at /dev/shm: set shmSize",
        "a second volume at /model-store: set persistence.existingClaim",
        'extraVolumeMounts mounts "absent", which is no volume',
        'needs a mountPath for "twice"',
        'extraInit[0] mounts "other", which is no volume',
    )


def test_what_kubernetes_takes_as_text_needs_quotes():
    assert_refused(
        {
            "nodeSelector": {"nvidia.com/gpu.present": True, "nvidia": {"com/gpu": "a"}, "pool": "1"},
            "podAnnotations": {"prometheus.io/port": 8000},
            "service": {"labels": {"version": 1.10}},
            "tolerations": [{"key": "gpu", "value": True}],
        },
        "nodeSelector.nvidia.com/gpu.present must be in quotes",
        "nodeSelector.nvidia must be text, and holds keys",
        "podAnnotations.prometheus.io/port must be in quotes",
        "service.labels.version must be in quotes",
        "tolerations[0].value must be in quotes",
    )


def test_a_wrong_shape_is_named_before_any_template_trips_on_it():
    values = {"extraVolumes": ["a"], "extraVolumeMounts": {"a": "/a"}, "tolerations": ["gpu"]}
    values |= {"resources": {"limits": 4}, "initContainers": {"extraInit": ["a"]}, "gateway": env(A=1)}
    message = refusal(values)
    assert "schema" in message
    assert [key for key in values if key not in message] == []


def test_weights_need_a_place():
    model = {"modelPath": "meta-llama/Llama-3.1-8B", "lora": {"source": "adapters"}}
    assert_refused({"model": model}, "needs a scheme, as in hf://", 'model.lora.source "adapters" must be an absolute')
    assert_refused(MODEL_FREE, "model.modelPath is needed")
    assert_refused(MODEL_FREE_1 | env(NIM_MODEL_PATH="hf://a/b"), "model.modelPath is needed")  # the name in 2.x


@pytest.mark.parametrize(
    "values",
    [
        MODEL_FREE | env(NIM_MODEL_PATH="hf://a/b"),
        MODEL_FREE | {"customArgs": ["hf://a/b"]},
        MODEL_FREE_1 | env(NIM_MODEL_NAME="hf://a/b"),
    ],
)
def test_a_model_free_image_may_get_its_weights_in_nvidias_way(values):
    assert "hf://a/b" in str(render(values).container())

"""Real chat templates, rendered as vLLM renders them. They are not distributed with the project."""

import json
import os
from functools import cache
from pathlib import Path

import pytest
from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

# Each template's file in llama.cpp's models/templates, and the mock's family of rules for it.
TEMPLATES = {
    "meta-llama-Llama-3.1-8B-Instruct": "llama-3",
    "meta-llama-Llama-3.2-3B-Instruct": "llama-3",
    "meta-llama-Llama-3.3-70B-Instruct": "llama-3",
    "NVIDIA-Nemotron-Nano-v2": None,
    "NVIDIA-Nemotron-3-Nano-30B-A3B-BF16": None,
    "mistralai-Mistral-Nemo-Instruct-2407": "mistral",
    "Mistral-Small-3.2-24B-Instruct-2506": "mistral",
    "mistralai-Ministral-3-14B-Reasoning-2512": "mistral",
    "unsloth-mistral-Devstral-Small-2507": "mistral",
    "Qwen-Qwen3-0.6B": None,
    "Qwen3-Coder": None,
    "Qwen3.5-4B": "qwen-3.5",
    "openai-gpt-oss-120b": "gpt-oss",
    "deepseek-ai-DeepSeek-R1-Distill-Qwen-32B": None,
    "deepseek-ai-DeepSeek-V3.1": None,
    "deepseek-ai-DeepSeek-V3.2": None,
    "deepseek-ai-DeepSeek-V4": None,
    "google-gemma-4-31B-it": None,
}
GEMMA_2 = "google-gemma-2-2b-it"  # it knows no tools


def _raise_exception(words):
    raise TemplateError(words)


def _to_json(value, ensure_ascii=False, **options):
    """Jinja's own filter escapes for HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


_ENVIRONMENT = ImmutableSandboxedEnvironment(
    trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
)
_ENVIRONMENT.filters["tojson"] = _to_json
_ENVIRONMENT.globals |= {"raise_exception": _raise_exception, "strftime_now": lambda _: "2026-03-10"}


@cache
def load(name):
    """Call it inside a test, which it skips if the templates are absent."""
    folder = os.environ.get("NIMKIT_TEST_TEMPLATES")
    if not folder:
        pytest.skip("set NIMKIT_TEST_TEMPLATES to llama.cpp's folder models/templates")
    return _ENVIRONMENT.from_string((Path(folder) / f"{name}.jinja").read_text(encoding="utf-8"))


def render(template, body):
    """The prompt that the model is shown. Raises TemplateError where the server would answer 400."""
    return template.render(
        messages=[_as_vllm_passes(message) for message in body["messages"]],
        tools=body.get("tools"),
        add_generation_prompt=True,
        bos_token="<s>",
        eos_token="</s>",
    )


def _as_vllm_passes(message):
    """Null content becomes empty, arguments are parsed, the thought gets both its names, and the rest is dropped."""
    content = message.get("content") or ""
    if not isinstance(content, str):
        content = "\n".join(part["text"] for part in content)
    passed = {"role": message["role"], "content": content}
    if "tool_call_id" in message:
        passed["tool_call_id"] = message["tool_call_id"]
    if thought := message.get("reasoning") or message.get("reasoning_content"):
        passed |= {"reasoning": thought, "reasoning_content": thought}
    if calls := message.get("tool_calls"):
        passed["tool_calls"] = [_with_parsed_arguments(call) for call in calls]
    return passed


def _with_parsed_arguments(call):
    function = call["function"]
    return {**call, "function": {**function, "arguments": json.loads(function["arguments"] or "{}")}}

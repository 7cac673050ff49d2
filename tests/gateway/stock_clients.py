"""Other people's clients, unmodified. Each asks for an order, and returns the JSON that it got."""

import json
import subprocess
from functools import cache
from pathlib import Path

import pytest
from pydantic import BaseModel, Field

from tests.gateway.support import CHAT, KEY, ORDER, PROMPT, chat, json_schema
from tests.support import program


class Order(BaseModel):
    item: str
    quantity: int = Field(ge=1)


def openai_client(url):
    return pytest.importorskip("openai").OpenAI(base_url=url, api_key=KEY)


def openai_parse(url, model):
    with openai_client(url) as client:
        completion = client.chat.completions.parse(**chat(model=model, response_format=Order, temperature=0))
    return completion.choices[0].message.parsed.model_dump_json()


def openai_stream(url, model):
    request = chat(model=model, response_format=Order, temperature=0)
    with openai_client(url) as client, client.chat.completions.stream(**request) as stream:
        return stream.get_final_completion().choices[0].message.parsed.model_dump_json()


def _chat_nvidia(url, model):
    module = pytest.importorskip("langchain_nvidia_ai_endpoints")
    return module.ChatNVIDIA(base_url=url, model=model, api_key=KEY, temperature=0).with_structured_output(Order)


def langchain_invoke(url, model):
    return _chat_nvidia(url, model).invoke(PROMPT).model_dump_json()


def langchain_stream(url, model):
    return list(_chat_nvidia(url, model).stream(PROMPT))[-1].model_dump_json()


def node(url, model):
    script = Path(__file__).with_name("openai_client.cjs")
    request = chat(model=model, response_format=json_schema(ORDER), temperature=0)
    return node_output("openai", script, url, KEY, json.dumps(request))


def node_output(package, *arguments):
    if not _is_installed(package):
        pytest.skip(f"the npm package {package} is not on NODE_PATH")
    return _output("node", *arguments)


@cache
def _is_installed(package):
    return not subprocess.run([program("node"), "-e", f"require.resolve('{package}')"], capture_output=True).returncode


def curl_with_nvext(url, model):
    request = chat(model=model, nvext={"guided_json": ORDER}, temperature=0)
    reply = _output("curl", "-sSf", url + CHAT, "-H", f"Authorization: Bearer {KEY}", "-d", json.dumps(request))
    return json.loads(reply)["choices"][0]["message"]["content"]


def _output(name, *arguments):
    done = subprocess.run([program(name), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


CLIENTS = [openai_parse, openai_stream, langchain_invoke, langchain_stream, node, curl_with_nvext]

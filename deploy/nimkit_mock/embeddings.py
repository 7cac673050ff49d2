"""Embeddings with no meaning: a unit vector that depends on the text alone."""

import base64
import math
import struct
from random import Random
from typing import Any

from nimkit_mock.errors import Rejection
from nimkit_mock.settings import Settings

_DIMENSIONS = 64


def embed(body: dict[str, Any], settings: Settings) -> dict[str, Any]:
    inputs = body.get("input")
    if not inputs:
        raise Rejection("input must be a text or a list of texts.")
    if not isinstance(inputs, list):
        inputs = [inputs]
    texts = [ascii(item) for item in inputs]
    packed = body.get("encoding_format") == "base64"
    data = [
        {"object": "embedding", "index": index, "embedding": _vector(text, packed=packed)}
        for index, text in enumerate(texts)
    ]
    tokens = sum(settings.tokens(len(text)) for text in texts)
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return {"object": "list", "model": settings.model, "data": data, "usage": usage}


def _vector(text: str, *, packed: bool) -> list[float] | str:
    random = Random(text)
    direction = [random.gauss() for _ in range(_DIMENSIONS)]
    length = math.hypot(*direction)
    vector = [part / length for part in direction]
    if packed:
        return base64.b64encode(struct.pack(f"<{_DIMENSIONS}f", *vector)).decode()
    return vector

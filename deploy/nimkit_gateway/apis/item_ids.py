"""Ids that carry their item, for a client that sends only the id back.

The Vercel AI SDK takes it that responses are stored, and refers to the items of earlier ones. With the item in
the id, every replica can read such a reference, and nothing is stored. A streamed message gets its id before its
text is known, so a second, empty item follows it and carries the text.
"""

from __future__ import annotations

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterable, Iterator
from secrets import token_hex

import orjson

from nimkit_gateway.constraints import Body
from nimkit_gateway.errors import GatewayError, unsupported

_MARK = "_with_"


def refers_to_items(user_agent: str) -> bool:
    return "ai-sdk/" in user_agent


def new_id(prefix: str) -> str:
    return f"{prefix}_{token_hex(12)}"


def carrying(item_id: str, item: Body) -> str:
    return item_id + _MARK + urlsafe_b64encode(orjson.dumps(item)).decode()


def resolved(items: Iterable[tuple[str, Body]]) -> Iterator[tuple[str, Body]]:
    """The items with their paths, and what each reference stands for in its place."""
    awaited: dict[str, str] = {}  # by id, the path of each reference whose item is yet to come
    for path, item in items:
        item_id = item.get("id")
        is_reference = item.get("type") == "item_reference" or item.keys() == {"id"}
        if not is_reference or not isinstance(item_id, str):
            yield path, item
        elif _MARK in item_id:
            carried = _carried_by(item_id, path)
            awaited.pop(str(carried.get("id")), None)
            yield path, carried
        elif not item_id.startswith("rs_"):  # a model does without its earlier thought
            awaited[item_id] = path
    if awaited:
        raise _not_stored(next(iter(awaited.values())))


def _carried_by(item_id: str, path: str) -> Body:
    try:
        item = orjson.loads(urlsafe_b64decode(item_id.partition(_MARK)[2]))
    except ValueError:
        raise _not_stored(path) from None
    if not isinstance(item, dict):
        raise _not_stored(path)
    return item


def _not_stored(path: str) -> GatewayError:
    why = "the gateway stores no items; send the whole item in place of an item_reference, as `store: false` does"
    return unsupported(f"{path}id", why)

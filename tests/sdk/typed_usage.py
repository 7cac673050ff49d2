"""What a type checker infers for users' code. `scripts/check` gives this file to mypy; it is never run."""

from typing import Any, Literal, assert_type

from pydantic import BaseModel

import nimkit


class Order(BaseModel):
    quantity: int


class NotFound(BaseModel):
    missing: str


async def inference(client: nimkit.Client, aio: nimkit.AsyncClient) -> None:
    assert_type(client.generate(Order, "").value, Order)
    assert_type(client.generate(Order | NotFound, "").value, Order | NotFound)
    assert_type(client.generate(Literal["yes", "no"], "").value, Literal["yes", "no"])
    assert_type(client.generate({"type": "object"}, "").value, Any)
    assert_type(client.stream(list[Order], "").result().value, list[Order])
    assert_type(next(client.map(Order, [""])), nimkit.Result[Order] | nimkit.NimkitError)
    assert_type(client.session(Order).chat("").value, Order)
    assert_type((await aio.generate(Order, "")).value, Order)
    assert_type(await anext(aio.map(Order, [""])), nimkit.Result[Order] | nimkit.NimkitError)
    assert_type(nimkit.parse("", Order).value, Order)

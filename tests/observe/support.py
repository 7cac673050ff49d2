from pydantic import BaseModel


class Item(BaseModel):
    qty: int


class Order(BaseModel):
    items: list[Item]
    notes: dict[str, int] = {}


GOOD = '{"items": [{"qty": 14}], "notes": {}}'
FENCED = f"```json\n{GOOD}\n```"
BAD = '{"items": [{"qty": 1}, {"qty": "many"}], "notes": {}}'

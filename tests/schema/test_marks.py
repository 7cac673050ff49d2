"""Most types are described once. Those whose schema has been edited must not be taken for such."""

from dataclasses import dataclass
from typing import Annotated

import pytest
from pydantic import BaseModel, ConfigDict, Field, RootModel, WithJsonSchema, with_config
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from nimkit.schema import contract_for


def hide_null(schema):
    schema.update(schema.pop("anyOf")[0])


def hide_null_of_age(schema):
    hide_null(schema["properties"]["age"])


class ByField(BaseModel):
    age: int | None = Field(json_schema_extra=hide_null)


class ByAnnotation(BaseModel):
    age: Annotated[int | None, WithJsonSchema({"type": "integer"})]


class BySkipping(BaseModel):
    age: int | SkipJsonSchema[None]


class ByConfig(BaseModel):
    model_config = ConfigDict(json_schema_extra=hide_null_of_age)
    age: int | None


class ByHook(BaseModel):
    age: int | None

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema, handler):
        schema = handler(core_schema)
        hide_null_of_age(handler.resolve_ref_schema(schema))
        return schema


@with_config(json_schema_extra=hide_null_of_age)
@dataclass
class ByDataclassConfig:
    age: int | None


@with_config(json_schema_extra=hide_null_of_age)
class ByTypedDictConfig(TypedDict):
    age: int | None


class ByInheritance(ByConfig):
    pass


EDITED = [ByField, ByAnnotation, BySkipping, ByConfig, ByHook, ByDataclassConfig, ByTypedDictConfig, ByInheritance]


@pytest.mark.parametrize("spec", [*EDITED, RootModel[ByConfig]])
def test_a_hidden_null_is_allowed_however_it_was_hidden(spec):
    contract = contract_for(list[spec])
    built = contract.validate([{"age": None}], '[{"age":null}]')
    assert contract.dump(built) == [{"age": None}]
    assert b'"null"' in contract.wire_json

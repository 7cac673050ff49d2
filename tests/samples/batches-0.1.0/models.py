from decimal import Decimal
from typing import Annotated

from pydantic import AfterValidator, AliasChoices, BaseModel, Field


class Payment(BaseModel):
    said: str = Field(alias="Said")
    card: Annotated[str, AfterValidator(lambda card: f"****{card[-4:]}")]
    amount: Decimal = Field(validation_alias=AliasChoices("sum", "total"))
    note: str | None = None

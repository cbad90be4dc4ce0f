"""What all parts of the schema share."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError


class Section(BaseModel):
    """A YAML map. Nothing is coerced, and a key without a value is an error."""

    model_config = ConfigDict(strict=True, frozen=True, defer_build=True, allow_inf_nan=False)
    nullable: ClassVar[bool] = False

    @model_validator(mode="before")
    @classmethod
    def _show_keys(cls, data: Any, info: ValidationInfo) -> Any:
        """Hands each map to the context, a function that reports unknown keys."""
        if info.context and isinstance(data, dict) and cls.model_config.get("extra") != "allow":
            info.context(cls, data)
        return data

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_null(cls, value: Any) -> Any:
        if value is None and not cls.nullable:
            raise PydanticCustomError("no_value", "has no value")
        return value


def expecting(forms: str) -> WrapValidator:
    """One plain error in place of one for each form that a value may take."""

    def validate(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise PydanticCustomError("forms", "should be {forms}", {"forms": forms}) from None

    return WrapValidator(validate)


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Positive = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=1)]
Kebab = Annotated[
    str,
    StringConstraints(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$"),
    expecting("lower-case words joined by hyphens"),
]

_Host = Annotated[str, StringConstraints(pattern=r"^(\*\.)?[A-Za-z0-9_.-]+(:[0-9]{1,5})?$")]
_Scope = Literal[
    "contents", "issues", "pull-requests", "pull_requests", "checks", "actions", "statuses"
]


class RightsKeys(Section):
    network: Annotated[
        Literal["none", "public"] | list[_Host] | None,
        expecting("`none`, `public` or a list of host names, without `https://`"),
    ] = Field(None, description="What processes may reach. The default is `none`.")
    permissions: dict[_Scope, Literal["read", "write"]] | None = Field(
        None, description="What `gh` and `git push` may do in this repository."
    )


class BudgetSpec(Section):
    usd: Positive | None = Field(None, description="The most that a run may spend on models.")
    minutes: Positive | None = Field(None, description="The longest a run may work.")
    node_usd: Positive | None = Field(None, description="The most for one node or row.")


class ConfigBudgetSpec(BudgetSpec):
    daily_usd: Positive | None = Field(None, description="The most for all runs in one UTC day.")

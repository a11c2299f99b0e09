"""Checks the settings that a user gives as `KEY=VALUE`, a TOML file or a mapping."""

from collections.abc import Mapping

from pydantic import BaseModel, ValidationError

from talkrec.errors import TalkrecError, describe_invalid


class Options(BaseModel):
    """Base of every set of settings: an unknown key is an error."""

    model_config = {
        "extra": "forbid",
        "frozen": True,
        "allow_inf_nan": False,
        "use_attribute_docstrings": True,
    }

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: object) -> None:
        """A setting that only gets another default keeps its explanation."""
        bases = [base.model_fields for base in cls.__mro__ if issubclass(base, Options)]
        for name, field in cls.model_fields.items():
            texts = (own[name].description for own in bases if name in own)
            field.description = next(filter(None, texts), None)


def parse_options[Parsed: Options](kind: type[Parsed], given: Mapping[str, object]) -> Parsed:
    try:
        return kind.model_validate(dict(given))
    except ValidationError as error:
        raise TalkrecError("\n".join(describe_invalid(error, kind.model_fields))) from error

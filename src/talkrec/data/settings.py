"""`dataset.toml`: what the owner states about a dataset folder. The rest is inferred."""

from pathlib import Path
from typing import Annotated

import tomli_w
from pydantic import BaseModel, Field, ValidationError

from talkrec.data.files import read_toml
from talkrec.errors import TalkrecError, describe_invalid

DATASET_FORMAT = 1


class CatalogSettings(BaseModel, extra="forbid", frozen=True):
    """Which column plays which role. An empty name says that no column does."""

    title: str | None = None
    id: str | None = None
    aliases: str | None = None
    group: str | None = None
    available: str | None = None
    url: str | None = None
    image: str | None = None
    year: str | None = None
    description: list[str] = []
    """Columns of running text."""
    attributes: list[str] = []
    """Columns whose values become entities of the graph."""
    numbers: list[str] = []
    shown: list[str] = []
    """Columns that are only displayed, such as codes."""
    separators: dict[str, str] = {}
    """What stands between the values of a cell, by column. Empty: a cell is one value."""


class ChatSettings(BaseModel, extra="forbid", frozen=True):
    user_roles: list[str] = []
    assistant_roles: list[str] = []
    ignored_roles: list[str] = []
    day_first: bool | None = None
    """Whether 01/02/2026 is in February. Needed only where no date in the file settles it."""
    valid_share: Annotated[float, Field(gt=0, lt=0.5)] = 0.1
    test_share: Annotated[float, Field(ge=0, lt=0.5)] = 0.1


class DatasetSettings(BaseModel, extra="forbid", frozen=True):
    format: int = DATASET_FORMAT
    language: str | None = None
    """A code such as "en" or "zh"."""
    catalog: CatalogSettings = CatalogSettings()
    chats: ChatSettings = ChatSettings()

    def to_toml(self) -> str:
        return tomli_w.dumps({"format": self.format, **self.model_dump(exclude_defaults=True)})


def read_settings(path: Path | None) -> DatasetSettings:
    if path is None:
        return DatasetSettings()
    stated = read_toml(path)
    if stated.get("format", DATASET_FORMAT) != DATASET_FORMAT:
        raise TalkrecError(
            f"Cannot read {path}: it has format {stated['format']!r}, and this talkrec reads "
            f"format {DATASET_FORMAT}. Upgrade talkrec."
        )
    try:
        return DatasetSettings.model_validate(stated)
    except ValidationError as error:
        keys = ["format", "language"]
        keys += [f"catalog.{key}" for key in CatalogSettings.model_fields]
        keys += [f"chats.{key}" for key in ChatSettings.model_fields]
        problems = "\n  ".join(describe_invalid(error, keys))
        raise TalkrecError(f"Cannot read {path}:\n  {problems}") from error

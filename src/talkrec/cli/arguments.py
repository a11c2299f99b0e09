"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[Path, Argument(metavar="DATA", help="A dataset folder.")]
ModelFolder = Annotated[Path, Argument(metavar="MODEL", help="A model folder.")]
ModelFolders = Annotated[list[Path], Argument(metavar="MODEL...", help="Model folders.")]
Source = Annotated[
    Path | None, Option("--from", help="Read the corpus from this folder; do not download.")
]
Device = Annotated[str | None, Option(help="Such as cpu or cuda. [default: the best]")]
Out = Annotated[Path, Option(help="The folder to write.")]
Settings = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace all that the folder holds.")]
Split = Annotated[str, Option(help="The split to score.")]
History = Annotated[bool, Option("--history", help="Show models each user's earlier chats.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Text = Annotated[str | None, Argument(help="What the user says.")]
Chats = Annotated[
    Path | None, Option(help="A log of conversations: answer each, one JSON line each.")
]
FactsFile = Annotated[
    Path | None, Option("--facts", help="A table of facts, for a model that replies from facts.")
]
RepliesFile = Annotated[
    Path | None, Option("--replies", help="Approved replies, for a model that ranks replies.")
]
Database = Annotated[
    str | None,
    Option(
        envvar="TALKREC_DB",
        help="A SQLite file or a postgresql:// URL. [default: MODEL.chats.db]",
    ),
]

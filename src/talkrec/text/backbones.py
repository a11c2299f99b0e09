"""Opens a pretrained network and its tokenizer, from the hub or a folder, at a known revision."""

import hashlib
import os
import re
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

lazy import transformers
lazy from huggingface_hub import hf_hub_download
lazy from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

from talkrec.data.files import sha256_of
from talkrec.errors import TalkrecError

MOVED_TO = "TALKREC_BACKBONES"
CHECKPOINT_FILE = re.compile(
    r"config\.json|.*token.*\.json|vocab\.(json|txt)|merges\.txt|.*\.model"
    r"|model.*\.safetensors|pytorch_model.*\.bin"
)


class BackboneUnavailableError(TalkrecError):
    """It is neither on this machine nor to be had from the hub."""


class Source(NamedTuple):
    name: str
    """On the hub, or the whole path of a folder."""
    revision: str | None = None
    """The hub's commit, or a hash of the folder's files. None takes what is there."""


class Backbone(NamedTuple):
    source: Source
    network: Any
    tokenizer: Any

    @property
    def kind(self) -> str:
        """Is "encoder" for BERT and its relatives, and otherwise the library's name for it."""
        config = self.network.config
        is_masked = config.model_type in MODEL_FOR_MASKED_LM_MAPPING_NAMES
        return "encoder" if is_masked and not config.is_encoder_decoder else config.model_type

    def check_room(self, tokens: int, settings: str) -> None:
        # RoBERTa reserves some positions, which only its tokenizer tells.
        most = min(self.network.config.max_position_embeddings, self.tokenizer.model_max_length)
        if tokens > most:
            raise TalkrecError(
                f"{self.source.name} reads at most {most:,} tokens, and these settings need "
                f"{tokens:,}. Lower {settings}."
            )


def open_backbone(source: Source, setting: str, *, weights: bool = True) -> Backbone:
    """`setting` is the one that named it. No code that comes with a checkpoint is run."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    name, revision = source
    folder = _folder_of(source)
    if folder:
        if not (folder / "config.json").is_file():
            raise BackboneUnavailableError(
                f"The {setting} {folder} has no config.json. Name a folder that save_pretrained "
                "wrote, for both the network and its tokenizer."
            )
        name, revision = str(folder), _hash_of(folder)
        if source.revision not in (None, revision):
            raise TalkrecError(
                f"The weights, config or tokenizer in {folder} are not those that this model was "
                f"trained with as its {setting}. Put those back, or retrain it."
            )
    try:
        # The hub's cache keeps a file in a folder that is named after the commit.
        revision = revision or Path(hf_hub_download(name, "config.json")).parent.name
        options: dict[str, Any] = {
            "revision": None if folder else revision,
            "trust_remote_code": False,
        }
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
        if weights:
            network = transformers.AutoModel.from_pretrained(name, dtype="float32", **options)
        else:
            config = transformers.AutoConfig.from_pretrained(name, **options)
            network = transformers.AutoModel.from_config(
                config, dtype="float32", trust_remote_code=False
            )
    except Exception as error:  # the hub's client raises many kinds, by transport and version
        cause = textwrap.shorten(str(error), 300)
        advice = (
            f"This model needs its revision {revision}."
            if source.revision
            else f"Check the spelling of --set {setting}, which takes a hub name or a folder."
        )
        raise BackboneUnavailableError(
            f'Cannot download or open the {setting} "{name}": {cause}\n{advice}'
        ) from error
    return Backbone(Source(name, revision), network.eval(), tokenizer)


def _folder_of(source: Source) -> Path | None:
    path = Path(source.name).expanduser()
    if source.revision and not path.is_absolute():
        return None  # it came from the hub, whatever folders lie about here
    moved_to = os.environ.get(MOVED_TO) if source.revision else None
    places = [Path(moved_to, path.name), path] if moved_to else [path]
    for place in filter(Path.is_dir, places):
        return place.resolve()
    if path.is_absolute() or source.name.startswith("."):
        advice = f" If it has moved, set {MOVED_TO} to the folder that now holds {path.name}."
        raise BackboneUnavailableError(
            f"There is no pretrained model's folder at {' or '.join(map(str, places))}."
            + advice * bool(source.revision)
        )
    return None


def _hash_of(folder: Path) -> str:
    files = sorted(own for own in folder.iterdir() if CHECKPOINT_FILE.fullmatch(own.name))
    return hashlib.sha256(" ".join(map(sha256_of, files)).encode()).hexdigest()

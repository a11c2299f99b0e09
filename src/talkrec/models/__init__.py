"""The models by name. Another package adds one with an entry point in `talkrec.models`."""

from importlib.metadata import EntryPoint, entry_points

from talkrec.errors import TalkrecError, unknown_name
lazy from talkrec.models.base import Model

GROUP = "talkrec.models"
DEFAULT_MODEL = "hybrid"
BUILT_IN = {
    "hybrid": "talkrec.models.hybrid.model:Hybrid",
    "popularity": "talkrec.models.popularity:Popularity",
    "autorec": "talkrec.models.autorec:AutoRec",
    "textcnn": "talkrec.models.textcnn:TextCNN",
    "redial": "talkrec.models.redial.model:ReDial",
    "transformer": "talkrec.models.transformer:PlainTransformer",
    "kbrd": "talkrec.models.kbrd:KBRD",
    "kgsf": "talkrec.models.kgsf.model:KGSF",
    "pcr": "talkrec.models.pcr:PCR",
    "unicrs": "talkrec.models.unicrs.model:UniCRS",
    "lm": "talkrec.models.lm.model:LanguageModel",
    "dual-lstm": "talkrec.models.grounded.tri_lstm:DualLSTM",
    "tri-lstm": "talkrec.models.grounded.tri_lstm:TriLSTM",
    "seq2seq": "talkrec.models.grounded.seq2seq:Seq2Seq",
    "hred": "talkrec.models.grounded.seq2seq:HRED",
    "memnet": "talkrec.models.grounded.ccm:MemNet",
    "copynet": "talkrec.models.grounded.ccm:CopyNet",
    "gends": "talkrec.models.grounded.gends:GenDS",
    "ccm": "talkrec.models.grounded.ccm:CCM",
    "nkd": "talkrec.models.grounded.nkd:NKD",
    "mem2seq": "talkrec.models.grounded.mem2seq:Mem2Seq",
}


def model_names() -> list[str]:
    return list(dict.fromkeys([*BUILT_IN, *sorted(entry_points(group=GROUP).names)]))


def model_class(name: str) -> type[Model]:
    if name in BUILT_IN:
        return EntryPoint(name, BUILT_IN[name], GROUP).load()
    if name not in model_names():
        raise TalkrecError(unknown_name("model", name, model_names()))
    return entry_points(group=GROUP)[name].load()

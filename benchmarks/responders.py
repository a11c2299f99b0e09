"""The training and reply times of the models that reply from facts, with default settings."""

import talkrec
from benchmarks.replies import cut_chats
from benchmarks.workbench import call_times

CORPORA = {"mem2seq": "kvret", "ccm": "dailydialog", "tri-lstm": "dailydialog", "nkd": "kdconv"}
REPLIES, CANDIDATES = 300, 10


def responders(bench):
    yield "Model", "Corpus", "`train` command", "Epochs", "A reply: median, 95th percentile"
    for model, corpus in CORPORA.items():
        dataset, trained = bench.dataset(corpus), bench.trained(bench.data(corpus), model)
        candidates = [own.messages[-1].content for own in dataset.split("test")[:CANDIDATES]]
        chats = [own | {"candidates": candidates} for own in cut_chats(dataset)[:REPLIES]]
        recommender = talkrec.load(trained.folder)
        times = "{:.1f} ms, {:.1f} ms".format(*call_times(recommender.reply, chats))
        epochs = sum(own["stage"] == "reply" for own in recommender.trained.record.epochs)
        yield f"`{model}`", f"`{corpus}`", trained.cost, epochs, times

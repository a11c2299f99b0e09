"""Each family, trained on a GPU with its default settings."""

import torch

import talkrec
from benchmarks.workbench import recalls, share

RUNS = (
    ("hybrid", "redial", None, "--set=encoder=none"),
    ("kgsf", "redial", "perplexity"),
    ("pcr", "redial", "perplexity"),
    ("mem2seq", "kvret", "entity_recall"),
    ("ccm", "dailydialog", "perplexity"),
    ("tri-lstm", "dailydialog", "recall@1"),
    ("nkd", "kdconv", "entity_recall"),
)


def families(bench):
    if not torch.cuda.is_available():
        return
    yield "Model", "Corpus", "`train` command", "Recall", "Replies"
    for model, corpus, metric, *options in RUNS:
        data = bench.data(corpus)
        trained = bench.trained(data, model, "--device=cuda", *options)
        result = talkrec.evaluate(trained.folder, data)
        recall = recalls([result["recommend"]["all"]]) if "recommend" in result else ""
        replies = f"`{metric}` {share(result['reply'][metric])}" if metric else ""
        yield f"`{model}`", f"`{corpus}`", f"{trained.cost.seconds:.0f} s", recall, replies
    yield f"On one {torch.cuda.get_device_name()}."

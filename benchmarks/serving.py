"""How fast trained models recommend, from the raw text of the test conversations."""

import time

import talkrec
from benchmarks.workbench import call_times, run


def first_halves(dataset):
    """Of the test conversations, without their labels."""
    return [
        [{"role": m.role, "content": m.content} for m in chat.messages[: len(chat.messages) // 2]]
        for chat in dataset.split("test")
    ]


def recommending(bench):
    chats = first_halves(bench.dataset("redial"))
    requests = [m["content"] for chat in chats for m in chat if m["role"] == "user"][::4]
    titles = ("Conversations a second, in batch", "The command, with start-up")
    yield "Model", "One message", "A conversation", *titles
    for model, *options in (["hybrid"], ["kgsf", "--task=recommend"], ["kbrd", "--task=recommend"]):
        folder = bench.on_redial(model, *options).folder
        medians = [call_times(talkrec.load(folder).recommend, own)[0] for own in (requests, chats)]
        recommender = talkrec.load(folder)
        started = time.perf_counter()
        rate = sum(1 for _ in recommender.recommend_many(chats)) / (time.perf_counter() - started)
        command = f"{run('recommend', folder, requests[0]).seconds:.1f} s"
        yield f"`{model}`", *(f"{own:.1f} ms" for own in medians), f"{rate:.0f}", command

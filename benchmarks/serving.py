"""How fast trained models recommend, from the raw text of the test conversations.

python -m benchmarks.serving data/redial runs/redial/hybrid-0 runs/redial/kgsf-0
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import talkrec
from benchmarks.commands import call_times, row, run


def main():
    data, *folders = sys.argv[1:]
    # Each conversation up to its middle, without its labels.
    chats = [
        [{"role": m.role, "content": m.content} for m in chat.messages[: len(chat.messages) // 2]]
        for chat in talkrec.load_dataset(data).split("test")
    ]
    requests = [m["content"] for chat in chats for m in chat if m["role"] == "user"][::4]
    row("Model", "One message", "A conversation", "Batch", "Command, one", "Command, all")
    for folder in folders:
        cells = []
        for inputs in (requests, chats):
            median, slow = call_times(talkrec.load(folder), inputs)
            cells.append(f"{median:.1f} ms (p95 {slow:.1f})")
        recommender = talkrec.load(folder)
        started = time.perf_counter()
        answered = sum(1 for _ in recommender.recommend_many(chats))
        cells.append(f"{answered / (time.perf_counter() - started):.0f} a second")
        with tempfile.TemporaryDirectory() as scratch:
            log = Path(scratch) / "chats.jsonl"
            log.write_text("\n".join(json.dumps({"messages": chat}) for chat in chats))
            for arguments in ([requests[0]], ["--chats", log]):
                cells.append(f"{run('recommend', folder, *arguments).seconds:.1f} s")
        row(recommender.trained.recipe.model, *cells)


if __name__ == "__main__":
    main()

"""How well messages are understood: limits in model-written requests, and real seekers' tastes."""

import csv
import json
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import talkrec
from benchmarks.workbench import share
from talkrec.understanding.meaning import AGAINST, Stance

HELD_OUT = {"16": "Ordinary wording", "17": "Slang, typos and side remarks"}


def meets(item, limit):
    """Read from the CSV itself. An unknown value fails a must, and passes a must-not."""
    cell = item[limit["column"]]
    values = set(cell.split("|"))
    if limit.get("any_of") == ["no"]:
        return cell != "yes"
    if "any_of" in limit:
        return not values.isdisjoint(limit["any_of"])
    if "none_of" in limit:
        return values.isdisjoint(limit["none_of"])
    return cell != "" and limit.get("min", -np.inf) <= float(cell) <= limit.get("max", np.inf)


def shop_of(path, scratch, settings):
    data = Path(scratch) / path.stem
    data.mkdir()
    shutil.copy(path, data / "catalog.csv")
    with path.open(encoding="utf-8-sig") as stream:
        items = {item["id"]: item for item in csv.DictReader(stream)}
    return talkrec.train(data, data / "model", settings=settings), items


def limits_obeyed(folder, settings=None):
    """Counts the limits met by all of the top 3, top 10 or allowed items. No items is a miss."""
    counts, faults, shops = Counter(), [], {}
    with tempfile.TemporaryDirectory() as scratch:
        for line in (folder / "requests.jsonl").read_text("utf-8").splitlines():
            request = json.loads(line)
            if (name := request["catalog"]) not in shops:
                path = talkrec.SAMPLE / "catalog.csv" if name == "films" else folder / f"{name}.csv"
                shops[name] = shop_of(path, scratch, settings)
            recommender, items = shops[name]
            # The assistant's turns are left empty, so that no fitting item is used up.
            turns = [("user", text) for text in request["turns"]]
            spoken = [m for turn in turns for m in (turn, ("assistant", ""))][:-1]
            messages = [{"role": role, "content": text} for role, text in spoken]
            ranked = [item.id for item in recommender.recommend(messages, top=len(items))]
            for limit in request["limits"]:
                counts["limits"] += 1
                for view, top in (("top 3", 3), ("top 10", 10), ("all", None)):
                    counts[view] += bool(ranked) and all(
                        meets(items[i], limit) for i in ranked[:top]
                    )
            fitting = {i for i in items if all(meets(items[i], own) for own in request["limits"])}
            counts["requests"] += 1
            counts["narrowed"] += len(fitting - set(ranked)) > len(fitting) / 3
            if not ranked or not fitting.issuperset(ranked):
                faults.append(request["turns"])
    return counts, faults


def unlabelled(conversation):
    """With the films' places, and without the seeker's answers about them."""
    return [
        m._replace(labels=tuple(own._replace(liked=None, seen=None) for own in m.labels or ()))
        for m in conversation.messages
    ]


def tastes(tracker, conversations):
    """Precision and recall against the form that each seeker filled in after the conversation."""
    pairs = []
    for conversation in conversations:
        stances = tracker.track(unlabelled(conversation)).stances
        labels = {own.item: own.liked for m in conversation.messages for own in m.labels or ()}
        pairs += [(stances.get(item), liked) for item, liked in labels.items() if liked is not None]
    classes = {
        "liked or accepted": ({Stance.LIKED, Stance.ACCEPTED}, True),
        "disliked": ({Stance.DISLIKED}, False),
        "disliked or turned down": (AGAINST, False),
    }
    for name, (stances, label) in classes.items():
        found = [liked == label for stance, liked in pairs if stance in stances]
        labelled = sum(liked == label for _, liked in pairs)
        yield name, labelled, sum(found) / len(found), sum(found) / labelled


def human_picks_within_limits(tracker, conversations):
    """Of the new films that the human recommender named while a limit stood, the share allowed."""
    passed = []
    for messages in map(unlabelled, conversations):
        for place, message in enumerate(messages):
            if message.role == "assistant" and message.labels:
                state = tracker.track(messages[:place])
                passing = tracker.sieve.passing(state.limits.firm)
                new = [own.item for own in message.labels if own.item not in state.stances]
                passed += [passing[item] for item in new if state.limits.firm]
    return len(passed), np.mean(passed)


def limits(_):
    views = ("Obeyed by the top 3", "By the top 10", "By every allowed item")
    yield "Requests", "Limits", *views, "Narrowed too far"
    for number, name in HELD_OUT.items():
        counts, _ = limits_obeyed(Path(__file__).parent / "requests" / number)
        shares = (f"{counts[view] / counts['limits']:.1%}" for view in ("top 3", "top 10", "all"))
        narrowed = f"{counts['narrowed']} of {counts['requests']}"
        yield f"{name} (set {number})", counts["limits"], *shares, narrowed


def seekers(bench):
    conversations = bench.dataset("redial").split("test")
    tracker = talkrec.load(bench.on_redial().folder).tracker
    yield "Understood as", "Films labelled so", "Precision", "Recall"
    for name, labelled, precision, recall in tastes(tracker, conversations):
        yield name.capitalize(), f"{labelled:,}", share(precision), share(recall)
    picks, within = human_picks_within_limits(tracker, conversations)
    yield f"Of the {picks:,} films that the human recommenders named while a limit stood,"
    yield f"{within:.0%} meet it."


def simulated_users(bench):
    yield "Users", "Assistant", "Success in 3 turns", "In 5 turns", "Mean turns"
    for users, expert in (
        ("Broadest attribute first", False),
        ("Any attribute (`--expert`)", True),
    ):
        result = talkrec.simulate(bench.on_redial().folder, bench.data("redial"), expert=expert)
        for label, key in ((users, "with_questions"), ("", "without_questions")):
            *successes, turns = (result[key][metric] for metric in result["p"])
            yield label, key.replace("_", " ").capitalize(), *map(share, successes), f"{turns:.2f}"

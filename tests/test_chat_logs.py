import json

import pytest

import talkrec
from talkrec import TalkrecError
from talkrec.data.context import with_history
from talkrec.data.conversation import ItemLabel, Message
from talkrec.text.linker import Linker

CATALOG = "id,title\n1,Moon\n2,Alien\n"
PLAIN = (Message("user", "loved alien"), Message("assistant", "Try Moon"))


def chat(*messages, **keys):
    records = [{"role": role, "content": content} for role, content in messages or [("user", "hi")]]
    return json.dumps({"messages": records, **keys}) + "\n"


@pytest.fixture
def load(folder_of):
    return lambda **files: talkrec.load_dataset(folder_of(catalog_csv=CATALOG, **files))


def test_ordinary_extras_in_a_log_are_passed_over(load):
    messages = [
        {"role": "system", "content": "Be kind"},
        {"role": "Customer", "content": [{"type": "text", "text": "loved alien"}, {"type": "x"}]},
        {"role": "assistant", "content": None, "tool_calls": []},
        {"role": "tool", "content": {"rows": 3}},
        {"role": " AGENT ", "content": "Try Moon"},
    ]
    line = json.dumps({"id": 7, "channel": "web", "messages": messages})
    [conversation] = load(chats_jsonl=f"\r\n{line}\r\n\r\n".encode("utf-16")).splits["train"]
    assert (conversation.id, conversation.messages) == ("7", PLAIN)


def test_csv_rows_are_grouped_and_put_in_order(load):
    text = (
        "Chat ID;Speaker;Text;Timestamp;Customer\n"
        "a;agent;Try Moon;13.01.2026 10:01;\n"
        "b;customer;hi;02.01.2026 09:00;bo\n"
        "a;customer;loved alien;13.01.2026 10:00;ann\n"
    )
    first, second = load(chats_csv=text).splits["train"]
    assert (first.id, second.user, second.messages) == ("b", "ann", PLAIN)


def test_optional_keys(load):
    message = {
        "role": "user",
        "content": "the moon one",
        "mentions": [{"id": 1, "start": 4, "end": 8, "liked": True}],
        "used_facts": [["Moon", "year", 2009]],
    }
    record = {"messages": [message], "tags": "web", "facts": [["a", "b", "c"]], "candidates": ["x"]}
    [read] = load(chats_jsonl=json.dumps(record)).splits["train"]
    assert read.messages[0].labels == (ItemLabel(0, 4, 8, True),)
    assert read.messages[0].used_facts == (("Moon", "year", "2009"),)
    assert (read.tags, read.facts, read.candidates) == (("web",), (("a", "b", "c"),), ("x",))


def test_chats_need_no_catalogue_until_items_are_to_be_ranked(folder_of, tmp_path):
    assert not talkrec.load_dataset(folder_of(chats_jsonl=chat(facts=[["a", "b", "c"]]))).catalog
    with pytest.raises(TalkrecError, match=r"has no catalog\.csv"):
        talkrec.train(folder_of(chats_jsonl=chat()), tmp_path / "model")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"chats_jsonl": chat() + '{"messages": [\n'}, "chats.jsonl.*line 2: Invalid JSON"),
        ({"chats_jsonl": chat() + chat(("clerk", "hi"))}, 'line 2: unknown role "clerk".*toml'),
        ({"chats_jsonl": '{"turns": []}'}, "line 1: messages: Field required"),
        ({"chats_jsonl": '{"messages": [{"role": "user", "text": "x"}]}'}, 'no "content"'),
        ({"chats_jsonl": f"[{chat()}]"}, "one JSON document"),
        ({"chats_jsonl": '{"messages":' + "[" * 9999}, "line 1: Invalid JSON"),
        ({"chats_jsonl": chat(("user", "x" * 100_001))}, "over the limit of 100,000"),
        ({"chats_jsonl": chat(time="soon")}, 'time "soon" is not a date'),
        ({"chats_jsonl": chat(time="01/02/2026")}, "day or its month first"),
        ({"train_jsonl": chat(), "valid_jsonl": "\n"}, "valid.jsonl holds no conversation"),
        ({"train_jsonl": chat(), "chats_jsonl": chat()}, "both hold training chats"),
        ({"chats_csv": "chat,role,text\na,user,hi\na,clerk,yo\n"}, "line 3: unknown role"),
    ],
)
def test_a_fault_names_its_file_line_and_cause(load, files, message):
    with pytest.raises(TalkrecError, match=f"(?s){message}"):
        load(**files)


def test_settings_name_roles_and_the_order_of_dates(load):
    stated = '[chats]\nassistant_roles = ["Clerk"]\nday_first = true'
    log = chat(("clerk", "hi"), time="01/02/1970") + chat(time="1970-02-03")
    first, second = load(chats_jsonl=log, dataset_toml=stated).splits["train"]
    assert first.messages[0].role == "assistant"
    assert (first.time, second.time) == (31 * 86400, 33 * 86400)


def test_the_latest_conversations_are_held_out(load):
    splits = load(chats_jsonl="".join(chat(id=n, time=100 - n) for n in range(20))).splits
    assert [c.id for c in splits["test"]] == ["1", "0"]
    assert [c.id for c in splits["valid"]] == ["3", "2"]


def test_without_times_a_seeded_sample_is_held_out(load):
    log = "".join(chat(id=n) for n in range(50))
    splits = load(train_jsonl=log, test_hard_jsonl=chat()).splits
    assert {name: len(s) for name, s in splits.items()} == {"train": 45, "valid": 5, "test-hard": 1}
    assert splits["valid"] == load(train_jsonl=log).splits["valid"]
    assert [int(c.id) for c in splits["valid"]] != list(range(45, 50))


def test_history_holds_only_the_same_users_earlier_conversations(load):
    users = ["ann", None, "bo", "ann", None]
    dataset = load(chats_jsonl="".join(chat(("user", str(n)), user=u) for n, u in enumerate(users)))
    chats = with_history(Linker(dataset.graph, "en").link_conversations(dataset.splits["train"]))
    assert [[turns[0].text for turns in c.history] for c in chats] == [[], [], [], ["0"], []]


def test_of_a_conversation_that_was_exported_twice_the_later_copy_is_read(folder_of):
    def line(*texts):
        messages = [{"role": "user", "content": text} for text in texts]
        return json.dumps({"id": "c1", "messages": messages, "tags": ["new", "new"]})

    lines = [line("hi"), line("hi", "a comedy"), line("another with that id")]
    splits = talkrec.load_dataset(folder_of(chats_jsonl="\n".join(lines))).splits.values()
    chats = [chat for split in splits for chat in split]
    assert sorted(len(chat.messages) for chat in chats) == [1, 2]
    assert chats[0].tags == ("new",)

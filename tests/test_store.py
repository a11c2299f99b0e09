"""Each test runs on SQLite and on PostgreSQL."""

import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier, Timer

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select, text

import talkrec
from talkrec.assistant.chat import Chat
from talkrec.assistant.export import exported
from talkrec.assistant.store import Store, schema
from talkrec.errors import NotFoundError, TooLargeError
from talkrec.understanding.meaning import Stance


@pytest.fixture
def store(database):
    store = Store(database)
    yield store
    store.engine.dispose()


def kept(chat):
    return {own.label: own.stance for own in chat.memory.list() if own.stance != "offered"}


def test_the_migrations_give_the_schema(store):
    with store.engine.connect() as connection:
        context = MigrationContext.configure(
            connection, opts={"version_table": schema.VERSION_TABLE}
        )
        assert compare_metadata(context, schema.metadata) == []


def test_a_newer_database_is_refused(store, database):
    with store.engine.begin() as connection:
        connection.execute(text(f"UPDATE {schema.VERSION_TABLE} SET version_num = '2'"))
    with pytest.raises(talkrec.TalkrecError, match=r"format 2.*Upgrade"):
        Store(database)


@pytest.mark.parametrize(
    "address", ["host=db password=x", "postgres:/db/shop", "no/such/folder.db"]
)
def test_a_mistyped_address_makes_no_file(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(talkrec.TalkrecError, match="database"):
        Store(address)
    assert list(tmp_path.iterdir()) == []


def test_a_new_file_that_another_program_is_writing_is_waited_for(tmp_path):
    other = sqlite3.connect(tmp_path / "chats.db", check_same_thread=False)
    other.execute("BEGIN IMMEDIATE")
    Timer(0.3, other.close).start()
    with Store(tmp_path / "chats.db").engine.begin() as connection:
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def test_one_users_writers_do_not_deadlock(store):
    together = Barrier(2)

    def write(turn):
        conversation = store.start("ada")
        store.remember("ada", f"k{turn % 2}", Stance.SEEN)
        together.wait(20)
        # Each keeps the keys that the other drops.
        lessons = {f"k{n}": Stance.LIKED if (n + turn) % 2 else None for n in range(2)}
        return store.append(conversation, 0, [({}, None)], "ada", lessons)

    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(write, range(40)))


def test_a_returning_user_is_remembered(films, store):
    films.chat("ada", db=store).say("I loved Memento. I hate thrillers, and no comedy tonight")
    chat = films.chat("ada", db=store)
    assert kept(chat) == {"Memento": "liked", "Thriller": "disliked"}
    reply = chat.say("hello")
    assert "like Memento" in reply.text and "Memento" not in [item.title for item in reply.items]
    genres = films.catalog.attributes["genre"]
    assert all("Thriller" not in genres[films.catalog.row(item.id)] for item in reply.items)
    [history] = films.situation("hello", memory=store.memory("ada")).context.history[:1]
    assert films.catalog.find("Memento") in history[-1].items
    assert films.chat("bob", db=store).say("hello").items == []
    chat.say("actually thrillers are fine")
    assert kept(chat) == {"Memento": "liked"}


def test_memory_can_be_corrected_and_what_is_forgotten_stays_so(films, store):
    chat = films.chat("ada", db=store)
    chat.say("I loved Memento and Alien")
    chat.memory.set("item:1", "disliked")
    chat.memory.set("value:scary", "disliked")
    chat.memory.forget(f"item:{films.catalog.ids[films.catalog.find('Alien')]}")
    chat.say("more")
    assert kept(chat) == {"Memento": "disliked", "Horror": "disliked"}
    with pytest.raises(NotFoundError):
        chat.memory.set("item:none", "liked")


def test_erased_is_gone_from_the_database(films, store, database):
    chat, other = films.chat("ada-lovelace", db=store), films.chat("bob", db=store)
    chat.say("I loved Memento, my secret is xylophone")
    other.say("I loved Alien")
    chat.memory.erase()
    with store.engine.connect() as connection:
        rows = [
            connection.execute(select(table)).all() for table in schema.metadata.tables.values()
        ]
    found = repr(rows).encode()
    if "://" not in database:
        found += b"".join(path.read_bytes() for path in Path(database).parent.glob("chats.db*"))
    assert b"I loved Alien" in found
    assert b"xylophone" not in found and b"ada-lovelace" not in found


def test_erasing_a_conversation_erases_what_it_taught(films, store):
    first, second = films.chat("ada", db=store), films.chat("ada", db=store)
    first.say("I loved Memento")
    second.say("I loved Alien")
    store.erase_conversation(first.id)
    assert kept(second) == {"Alien": "liked"}


def test_turns_at_once_from_two_workers_lose_and_repeat_nothing(films, store, database):
    conversation, stores = store.start("ada"), [store, Store(database)]
    texts = [f"surprise me, please {'!' * n}" for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        chats = [Chat(films, stores[n % 2], conversation, "ada") for n in range(8)]
        replies = list(pool.map(Chat.say, chats, texts))
    messages = chats[0].messages
    assert [m["role"] for m in messages] == ["user", "assistant"] * 8
    assert sorted(m["content"] for m in messages[::2]) == sorted(texts)
    assert len({item.id for reply in replies for item in reply.items}) == 24


def test_any_text_is_stored_whole(films, store):
    chat, said = films.chat("o'brien; DROP TABLE", db=store), "a\x00b \ud800 \"'; -- 电影 😀"
    chat.say(said)
    assert chat.messages[0]["content"] == said


def test_limits_on_length(films, store, monkeypatch):
    monkeypatch.setattr("talkrec.assistant.chat.MAX_ENTRIES", 2)
    chat = films.chat(db=store)
    with pytest.raises(TooLargeError, match="4,000 characters"):
        chat.say("a" * 4001)
    chat.say("hi")
    with pytest.raises(TooLargeError, match="at most 2 messages"):
        chat.say("hi")


def test_training_on_the_export_learns_likes_and_not_dislikes(films, store, tmp_path):
    for user in "abc":
        chat = films.chat(user, db=store)
        liked, disliked, undone = chat.say("a western").items
        chat.feedback(undone.id, "like")
        chat.withdraw(f"item:{undone.id}")
        chat.feedback(liked.id, "like")
        chat.feedback(disliked.id, "dislike")
    records = list(exported(films, store))
    mentions = [mention for message in records[0]["messages"] for mention in message["mentions"]]
    assert {"id": liked.id, "liked": True} in mentions
    assert not any("liked" in own for own in mentions if own["id"] == undone.id)
    assert [own for own in mentions if own["id"] == disliked.id] == [
        {"id": disliked.id, "liked": False}
    ]
    (data := tmp_path / "data").mkdir()
    shutil.copy(talkrec.SAMPLE / "catalog.csv", data)
    (data / "chats.jsonl").write_text("\n".join(map(json.dumps, records)))
    again = talkrec.train(data, tmp_path / "model", model="popularity")
    scores = {item.id: item.score for item in again.recommend("", top=320)}
    assert scores[liked.id] > scores[disliked.id] == min(scores.values())
    turns = again.linker.link_turns(talkrec.load_dataset(data).splits["train"][0].messages)
    assert all(again.catalog.row(disliked.id) not in turn.items for turn in turns)


def test_only_the_users_own_lasting_tastes_are_kept(films, store):
    films.chat("ada", db=store).say("I hate horror")
    chat = films.chat("ada", db=store)
    for said in ("a horror film for my brother", "my husband loves Memento", "你觉得我会喜欢什么"):
        chat.say(said)
    assert kept(chat) == {"Horror": "disliked"}

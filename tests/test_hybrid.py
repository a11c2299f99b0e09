import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import sparse

import talkrec
from talkrec.data.context import Context, shared_words
from talkrec.data.writing import write_catalog, write_json_lines
from talkrec.models.hybrid.reranker import CandidateRows
from talkrec.models.hybrid.rows import Rows, Sums
from talkrec.models.hybrid.taste import Taste
from talkrec.models.hybrid.taste_course import Course
from talkrec.models.hybrid.taste_equation import chances
from talkrec.nn.arithmetic import in_torch
from talkrec.testing.bookshop import BOOKS, write_bookshop
from talkrec.workflows import prepare

NO_ENCODER = {"encoder": "none"}


def chat(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


def titles(recommender, request, top=5):
    return [item.title for item in recommender.recommend(request, top)]


def shelves(recommender, request, top=4, **more):
    return {item.id[:2] for item in recommender.recommend(request, top, **more)}


def shop(tmp_path, chats=(), books=BOOKS):
    data = tmp_path / "data"
    data.mkdir()
    write_catalog(data, books)
    if chats:
        write_json_lines(data / "chats.jsonl", chats)
    return data


def train(data):
    return talkrec.train(data, data.with_name("model"), settings=NO_ENCODER)


@pytest.fixture(scope="module")
def films(tmp_path_factory, needs_hub):
    """The sample's catalogue alone, with the real encoder."""
    data = tmp_path_factory.mktemp("films")
    shutil.copy(talkrec.SAMPLE / "catalog.csv", data)
    return talkrec.train(data, data / "model")


@pytest.fixture(scope="module")
def favourites(tmp_path_factory):
    """A shop whose assistant offers the same two romances, whatever is asked."""
    generator = random.Random(0)
    asks = ["hello", "any ideas?", "a mystery please", "something by Verlock"]
    offers = ["Try The Amber Orchard.", "Try The Velvet Orchard."]
    chats = [
        {"messages": chat(generator.choice(asks), generator.choice(offers))} for _ in range(200)
    ]
    return train(shop(tmp_path_factory.mktemp("favourites"), chats))


def test_a_catalogue_alone_answers_by_item_person_and_topic(films):
    assert {"Toy Story 3", "Finding Nemo", "Monsters, Inc."} & set(titles(films, "like Toy Story"))
    assert {i.reason for i in films.recommend("by Miyazaki", 3)} == {"directed by Hayao Miyazaki"}
    assert "Planes, Trains and Automobiles" in titles(films, "a funny film about a road trip")


def test_the_encoder_finds_what_no_word_matches(films):
    assert "Jaws" in titles(films, "dangerous creatures in the ocean", 10)


def test_chinese_gets_the_multilingual_encoder(folder_of, tmp_path, needs_hub):
    rows = (
        "三体,刘慈欣,外星文明入侵地球\n球状闪电,刘慈欣,物理学家研究闪电\n"
        "活着,余华,农民苦难的一生\n随园食单,袁枚,清代的烹饪方法与菜谱\n"
    )
    model = talkrec.train(folder_of(catalog_csv="书名,作者,简介\n" + rows), tmp_path / "model")
    [item] = model.recommend("我喜欢三体", 1)
    assert (item.title, item.reason) == ("球状闪电", "作者：刘慈欣，与三体相同")
    assert titles(model, "我想学做饭", 1) == ["随园食单"]


def test_an_encoder_that_cannot_be_had_names_the_way_out(bookshop, tmp_path):
    with pytest.raises(talkrec.TalkrecError, match="--set encoder=none"):
        talkrec.train(bookshop, tmp_path / "model", settings={"encoder": str(tmp_path)})


def test_what_is_asked_for_beats_the_favourites(favourites):
    assert shelves(favourites, "hello", 2) == {"b2"}
    assert shelves(favourites, "a mystery please", 8) == {"b1"}
    assert shelves(favourites, "something about dragons", 8) == {"b3"}
    assert {i.reason for i in favourites.recommend("something by Verlock", 4)} == {
        "by Ansa Verlock"
    }


def test_the_latest_request_wins_and_stands(favourites):
    earlier = ("a mystery please", "Try The Amber Ledger.")
    assert shelves(favourites, chat(*earlier, "actually, fantasy")) == {"b3"}
    assert shelves(favourites, chat(*earlier, "anything else?")) == {"b1"}
    assert shelves(favourites, "no mystery, I want adventure") == {"b0"}


def test_a_request_after_a_title_still_comes_first(favourites):
    request = "I loved The Amber Orchard, what else is there by Verlock?"
    assert {item.reason for item in favourites.recommend(request, 4)} == {"by Ansa Verlock"}


def test_a_shared_surname_finds_all_who_bear_it(tmp_path):
    sisters = [{"id": n, "title": f"Zel{n}", "author": f"{n} Brontë"} for n in ("Anne", "Emily")]
    model = train(shop(tmp_path, books=BOOKS + sisters))
    assert {item.id for item in model.recommend("something by bronte", 2)} == {"Anne", "Emily"}


def test_history_counts_even_without_training_chats(tmp_path):
    items = train(shop(tmp_path)).recommend("what next?", 3, history=["I loved The Woven Lantern"])
    assert {item.id for item in items} == {"b31", "b33", "b35"}


def test_update_takes_a_stock_feed_and_refuses_renamed_columns(kbrd_folder, tmp_path):
    model, feed = shutil.copytree(kbrd_folder, tmp_path / "model"), tmp_path / "feed.csv"
    feed.write_text("id,In Stock?\nb00,no\n")
    assert talkrec.update(model, feed, partial=True).withdrawn == ["b00"]
    feed.write_text("id,writer\nb01,Ivo Newcomb\n")
    with pytest.raises(talkrec.TalkrecError, match=r'no column "author".*"writer"'):
        talkrec.update(model, feed, partial=True)


def test_it_follows_the_graph_where_the_logs_do(tmp_path):
    """Every author has two books, and no test book was ever named in training."""
    names = [
        a + b + c
        for a in ("Ka", "Lo", "Mi", "Su", "Te")
        for b in "bdfgnprstvz"
        for c in ("ar", "el", "on", "ix")
    ]
    books = [
        {"title": f"{name} {noun}", "author": f"Ada {name}son", "genre": f"Kind{(n + k) % 7}"}
        for n, name in enumerate(names)
        for k, noun in enumerate(("Saga", "Tales"))
    ]
    random.Random(0).shuffle(names)
    for book, title in zip(books[1::2], names, strict=True):
        book["title"] = f"{title}ia Tales"
    chats = [
        {"time": n, "messages": chat(f"I read {first['title']}", f"Try {second['title']}")}
        for n, (first, second) in enumerate(zip(books[::2], books[1::2], strict=True))
    ]
    data = shop(tmp_path, chats, books)
    unmentioned = talkrec.evaluate(train(data), data)["recommend"]["unmentioned"]
    assert (unmentioned["targets"], unmentioned["recall@1"]) == (22, 1)


def test_it_follows_taste_where_the_graph_misleads(tmp_path):
    pairs = [(BOOKS[n], BOOKS[(n + 13) % 32]) for n in random.Random(0).choices(range(32), k=300)]
    chats = [{"messages": chat(f"I read {a['title']}", f"Try {b['title']}")} for a, b in pairs]
    data = shop(tmp_path, chats)
    assert talkrec.evaluate(train(data), data)["recommend"]["new"]["recall@1"] > 0.9


def test_ratings_alone_show_what_goes_together(tmp_path):
    data = shop(tmp_path, books=[{"id": b["id"], "title": b["title"]} for b in BOOKS])
    rows = [f"u{n},{i},{r}" for n in range(20) for i, r in (("b00", 5), ("b25", 5), ("b14", 1))]
    (data / "ratings.csv").write_text("\n".join(["user,item,rating", *rows]))
    assert [i.id for i in train(data).recommend("I loved The Amber Compass", 1)] == ["b25"]


def test_earlier_conversations_are_used_where_they_help(tmp_path):
    generator = random.Random(0)
    chats = [
        {
            "user": f"u{user}",
            "messages": chat("hi", f"Try {generator.choice(BOOKS[user % 4 * 8 :][:8])['title']}"),
        }
        for _ in range(10)
        for user in range(40)
    ]
    model = train(shop(tmp_path, [{**c, "time": n} for n, c in enumerate(chats)]))
    for shelf, title in (("b0", "The Amber Compass"), ("b3", "The Woven Lantern")):
        assert shelves(model, "hi", history=[chat("hi", f"Try {title}")]) == {shelf}


def test_other_editions_are_not_recommendations(tmp_path):
    copies = [{**b, "id": b["id"] + "x", "title": b["title"] + " (Deluxe Edition)"} for b in BOOKS]
    model = train(shop(tmp_path, books=BOOKS + copies))
    works = [item.id[:3] for item in model.recommend("I loved The Amber Compass", 31)]
    assert sorted(works) == [book["id"] for book in BOOKS[1:]]


def test_update_adds_items_that_are_found_at_once(tmp_path):
    train(write_bookshop(tmp_path / "data", 100))
    (tmp_path / "model/notes.txt").write_text("mine")
    changes = tmp_path / "changes.csv"
    changes.write_text(
        "id,title,author,description,available\n"
        "n1,Beekeeping Basics,Zed Quillfeather,How to keep a hive,yes\n"
        "b11,The Crooked Ledger,Dara Moyo,In this novel a detective solves a murder.,no\n"
    )
    with pytest.raises(talkrec.TalkrecError, match="leaves out 31 of the 32"):
        talkrec.update(tmp_path / "model", changes)
    done = talkrec.update(tmp_path / "model", changes, partial=True)
    assert (done.added, done.edited, done.withdrawn) == (["n1"], [], ["b11"])
    model = talkrec.load(tmp_path / "model")
    for request in ("by Quillfeather", "a book about hives"):
        assert titles(model, request, 1) == ["Beekeeping Basics"]
    assert len(titles(model, "", 100)) == 32
    assert shelves(model, "I loved The Amber Lantern") == {"b3"}
    assert (tmp_path / "model/notes.txt").read_text() == "mine"

    restored = talkrec.update(tmp_path / "model", tmp_path / "data/catalog.csv")
    assert (restored.edited, restored.withdrawn) == (["b11"], ["n1"])


def test_a_model_that_cannot_take_new_items_says_so(kbrd_folder, tmp_path):
    write_catalog(tmp_path, [*BOOKS, {"id": "n1", "title": "Beekeeping Basics"}])
    changes = talkrec.update(
        shutil.copytree(kbrd_folder, tmp_path / "model"), tmp_path / "catalog.csv"
    )
    assert (changes.added, changes.edited, changes.not_added) == ([], [], ["n1"])


def test_the_fast_tables_are_the_plain_products():
    matrix = sparse.random_array((40, 30), density=0.3, rng=0, dtype=np.float32)
    table, dense = Rows.of(matrix), matrix.toarray()
    rows, keys = np.array([7, 2, 30]), np.array([29, 0, 5, 11])
    weights = np.random.default_rng(0).random((2, 4), dtype=np.float32)
    mixed = table.mix(rows, weights[:, :3]).stacked(Sums(keys, weights))
    np.testing.assert_allclose(mixed.at(np.arange(30))[:2], weights[:, :3] @ dense[rows], 1e-5)
    np.testing.assert_allclose(mixed.at(keys)[2:], weights)
    np.testing.assert_allclose(
        table.dot(rows, Sums(keys, weights)), weights @ dense[rows][:, keys].T, 1e-5
    )
    best = table.search(rows, weights[0, :3], np.ones(30, dtype=bool), 5)
    assert best.tolist() == np.argsort(-weights[0, :3] @ dense[rows])[:5].tolist()
    kept = Rows.of(matrix, keep=2).matrix(30).toarray()
    np.testing.assert_allclose(kept.sum(1), np.sort(dense)[:, -2:].sum(1), 1e-5)


def test_the_rerankers_loss_by_hand():
    turns = CandidateRows(None, np.array([1.0, 0, 0, 1]), np.zeros(4), np.array([2, 2]))
    loss, slopes, curvatures = turns.softmax(np.log([3.0, 1, 1, 1]))
    assert loss == pytest.approx(-np.log(3 / 4 * 1 / 2))
    assert slopes == pytest.approx([-1 / 4, 1 / 4, 1 / 2, -1 / 2])
    assert curvatures == pytest.approx([3 / 16, 3 / 16, 1 / 4, 1 / 4])


def test_it_recommends_without_importing_pytorch():
    folder = Path(__file__).parent / "formats" / "1" / "hybrid"
    program = (
        f"import sys, talkrec; items = talkrec.load({str(folder)!r}).recommend('a mystery', 3); "
        "print(len(items), 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "3 False\n"


def test_the_taste_network_serves_what_it_was_trained_to_say(bookshop):
    dataset = talkrec.load_dataset(bookshop)
    reader = talkrec.load(Path(__file__).parent / "formats" / "1" / "hybrid").model.signals.reader
    chats = prepare(dataset)[1].train[:20]
    course = Course(chats, shared_words(chats, reader.terms), reader, 8)
    for weights in course.network.parameters():
        torch.nn.init.normal_(weights, std=0.5)
    taste = Taste(course.state(), reader.content.graph.num_nodes)
    lesson = course.lesson(np.arange(len(chats)))
    trained = chances(lesson.prompts, course.network.weights(), in_torch(training=False))
    contexts = [
        Context(chat.turns[:place])
        for chat in chats
        for place, turn in enumerate(chat.turns)
        if place and turn.items
    ]
    served = np.exp(taste.predict(contexts, reader))
    assert served == pytest.approx(trained[lesson.weights == 1].detach().numpy(), abs=1e-5)

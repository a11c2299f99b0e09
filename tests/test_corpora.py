import csv
import gzip
import hashlib
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from zipfile import ZipFile

import pytest

import talkrec
from talkrec import TalkrecError
from talkrec.corpora import conceptnet, dbpedia, inspired, kdconv, movielens
from talkrec.corpora import redial as redial_corpus
from talkrec.corpora.sources import Files, Source, download
from talkrec.data.files import sha256_of
from talkrec.evaluation.evaluator import figures, popularity_predictions
from talkrec.evaluation.predictions import set_exam

CONTENT = b"title\nMoon\n" * 1000
ARCHIVE = io.BytesIO()
with ZipFile(ARCHIVE, "w") as archive:
    archive.writestr("inner/films.csv", CONTENT)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        body = {"/page": b"<!DOCTYPE html><p>Log in", "/other": b"x", "/zip": ARCHIVE.getvalue()}
        content = body.get(self.path, CONTENT)
        self.send_response(404 if self.path == "/gone" else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:100] if self.path == "/cut" else content)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("TALKREC_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def source_at(server, path, content=CONTENT, **more):
    url = f"http://127.0.0.1:{server.server_port}{path}"
    return Source("corpus/films.csv", url, hashlib.sha256(content).hexdigest(), **more)


def test_a_download_shows_progress_and_is_cached(server, capsys):
    assert download(source_at(server, "/good")).read_bytes() == CONTENT
    assert download(source_at(server, "/good")).read_bytes() == CONTENT
    assert server.paths == ["/good"]
    assert "100%" in capsys.readouterr().err


def test_a_file_is_taken_out_of_its_zip(server):
    source = source_at(server, "/zip", ARCHIVE.getvalue(), zipped=True)
    assert download(source).read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/gone", "no longer there .HTTP 404"),
        ("/cut", "cut short"),
        ("/page", "a web page came instead"),
        ("/other", "do not match the pinned checksum"),
    ],
)
def test_each_failed_download_has_its_own_message(server, tmp_path, path, message):
    with pytest.raises(TalkrecError, match=message):
        download(source_at(server, path))
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_failed_conversion_leaves_no_folder(tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(TalkrecError, match=r"movies_with_mentions\.csv is missing"):
        talkrec.convert("redial", tmp_path / "out", source=tmp_path / "empty")
    assert not (tmp_path / "out").exists()


def test_conceptnets_dump_is_cut_to_english_words_of_the_chats(tmp_path):
    rows = [
        ("/r/IsA", "/c/en/wolf/n/wn/animal", "/c/en/animal"),
        ("/r/Synonym", "/c/en/wolf", "/c/de/wolf"),
        ("/r/IsA", "/c/en/okapi", "/c/en/animal"),
    ]
    dump = tmp_path / "conceptnet-assertions-5.7.0.csv.gz"
    dump.write_bytes(gzip.compress("".join("\t".join(["/a/", *r, "{}\n"]) for r in rows).encode()))
    conceptnet.write_concepts(Files(tmp_path), tmp_path, "full", ["A Wolf is an animal"])
    assert (tmp_path / "concepts.csv").read_text() == "head,relation,tail\nwolf,IsA,animal\n"
    dump.write_bytes(dump.read_bytes()[:-12])
    with pytest.raises(TalkrecError, match="Fetch the file again"):
        conceptnet.write_concepts(Files(tmp_path), tmp_path, "full", [])


def test_pinned_checksums_are_those_of_the_corpora(corpora):
    groups = (redial_corpus.DBPEDIA, inspired.DBPEDIA, inspired.DIALOGUES, inspired.READABLE_GRAPH)
    sources = [s for group in (*groups, movielens.TABLES, kdconv.FILES) for s in group.values()]
    for source in [*sources, redial_corpus.METADATA, conceptnet.SUBSET]:
        assert sha256_of(corpora / source.path) == source.sha256, source.path


def test_redial_has_the_published_counts(redial):
    exam = set_exam(redial, "test")
    replies = [turn for chat in exam.chats for turn in chat.turns[1:] if turn.role == "assistant"]
    mentions = [m for turn in replies for m in turn.mentions if m.node < len(redial.catalog)]
    assert (len(redial.catalog), len(exam.chats), len(replies)) == (6924, 1342, 7087)
    assert (len(exam.examples), len(mentions)) == (3617, 4933)
    assert len({chat.source.user for chat in exam.chats}) == 97
    views = figures(exam, popularity_predictions(exam))
    assert [views[view]["targets"] for view in ("all", "new", "cold_start")] == [4897, 4426, 905]
    assert list(redial.catalog.numbers) == ["year"]  # no mention counts
    assert {c.user for c in redial.splits["train"]}.isdisjoint({"-1", "-2"})


def test_links_to_dbpedia_agree_with_the_reference(corpora):
    files = Files(corpora)
    films = redial_corpus.films_of(
        redial_corpus.read_titles(files), files.json(redial_corpus.METADATA)
    )
    links = dbpedia.link_films(films, dbpedia.read_subgraph(files, redial_corpus.DBPEDIA))
    with (corpora / "redial/dbpedia/movie2entity.csv").open(encoding="utf-8") as stream:
        pages = {r["movieId"]: dbpedia.page_name(r["uri"]) for r in csv.DictReader(stream)}
    agreement = [pages[film] == page for page, film in links.items() if pages[film]]
    assert len(agreement) > 5500
    assert sum(agreement) / len(agreement) > 0.97


def test_either_part_of_redials_graph_can_be_left_out(corpora, tmp_path):
    settings = {"metadata": False, "dbpedia": False, "concepts": "none", "ratings": True}
    out = talkrec.convert("redial", tmp_path / "out", source=corpora / "redial", settings=settings)
    dataset = talkrec.load_dataset(out)
    assert (len(dataset.graph.heads), dataset.concepts) == (0, [])
    assert len(set(dataset.ratings.items.tolist())) > 4000


@pytest.mark.parametrize(
    ("name", "items", "test_chats"),
    [("inspired", 1472, 99), ("movielens", 9742, 0), ("kdconv-travel", 1154, 150)],
)
def test_other_corpora(corpora, tmp_path, name, items, test_chats):
    dataset = talkrec.load_dataset(talkrec.convert(name, tmp_path / "out", source=corpora))
    assert (len(dataset.catalog), len(dataset.splits.get("test", ()))) == (items, test_chats)


def test_babi_has_its_published_counts_under_either_file_name(corpora, tmp_path):
    for part in ("trn", "dev", "tst"):
        text = (corpora / f"babi/dialog-babi-task6{part}.txt").read_text()
        (tmp_path / f"dialog-babi-task6-dstc2-{part}.txt").write_text(text)
    dataset = talkrec.load_dataset(talkrec.convert("babi-6", tmp_path / "out", source=tmp_path))
    assert [len(split) for split in dataset.splits.values()] == [1618, 500, 1117]
    messages = [message for chat in dataset.split("test") for message in chat.messages]
    assert len(messages) == 2 * 11237
    assert not any(fact[0] == "api_call" for message in messages for fact in message.facts)


def test_kvret_is_close_to_mem2seqs_own_text(corpora, tmp_path):
    dataset = talkrec.load_dataset(talkrec.convert("kvret", tmp_path / "out", source=corpora))
    assert [len(split) for split in dataset.splits.values()] == [2424, 302, 304]
    lines = (corpora / "kvret/test.txt").read_text().splitlines()
    theirs = [line.split("\t")[1].strip() for line in lines if "\t" in line]
    ours = {message.content for chat in dataset.split("test") for message in chat.messages}
    assert sum(reply in ours for reply in theirs) > 0.85 * len(theirs)


def test_kdconv_keeps_both_sides_of_a_conversation_in_one_split(corpora, tmp_path):
    dataset = talkrec.load_dataset(talkrec.convert("kdconv", tmp_path / "out", source=corpora))
    texts = [{tuple(m.content for m in c.messages) for c in own} for own in dataset.splits.values()]
    assert list(map(len, texts)) == [720, 90, 90] and len(set().union(*texts)) == 900


def test_kdconv_reads_the_official_layout(tmp_path):
    for domain in kdconv.DOMAINS:
        (tmp_path / domain).mkdir()
        (tmp_path / f"{domain}/kb_{domain}.json").write_text(
            json.dumps({domain: [[domain, "r", "t"]]})
        )
        for part in ("train", "dev", "test"):
            (tmp_path / f"{domain}/{part}.json").write_text(
                json.dumps([{"messages": [{"message": part}]}])
            )
    dataset = talkrec.load_dataset(talkrec.convert("kdconv", tmp_path / "out", source=tmp_path))
    said = [{chat.messages[0].content for chat in own} for own in dataset.splits.values()]
    assert (said, len(dataset.catalog)) == ([{"train"}, {"dev"}, {"test"}], 3)


def test_dailydialog_keeps_linked_pairs_and_drops_copies_of_test_dialogues(tmp_path):
    texts = {
        "train": [["A dog barks!", "My pet.", "Other words"], ["Another dog", "A pet", "Fine"]],
        "validation": [["That dog", "Whose pet?"]],
        "test": [["a dog barks", "My pet.", "Bye"]],
    }
    dialogues = [
        {
            "data_split": split,
            "dialogue_id": f"{split}{n}",
            "turns": [{"utterance": t} for t in turns],
        }
        for split, own in texts.items()
        for n, turns in enumerate(own)
    ]
    with ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("data/dialogues.json", json.dumps(dialogues))
    (tmp_path / "conceptnet_one_hop_edges.txt").write_text("IsA\tdog\tpet\n")
    out = talkrec.convert("dailydialog", tmp_path / "out", source=tmp_path)
    for split, post in (("train", "Another dog"), ("test", "a dog barks")):
        assert json.loads((out / f"{split}.jsonl").read_text())["messages"][0]["content"] == post

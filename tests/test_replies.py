"""Reply models as users meet them: text, privacy, tasks and the assistant."""

import json

import pytest

import talkrec
from talkrec.data.context import LinkedConversation, Mention, Turn
from talkrec.data.conversation import Conversation
from talkrec.data.writing import write_catalog, write_json_lines
from talkrec.testing.bookshop import BOOKS
from talkrec.text.personal_details import MASK, Masker, details_in
from talkrec.text.templates import SPECIAL, Vocabulary, template_of, text_of, tokens_of
from talkrec.workflows import prepare

SMALL = {"reply_dim": 32, "reply_epochs": 5}


def shop(folder, dialogues):
    write_catalog(
        folder, [{**book, "isbn": f"978-0-14-30{n:04}-7"} for n, book in enumerate(BOOKS)]
    )
    chats = (
        {
            "messages": [
                {"role": "assistant" if turn % 2 else "user"}
                | (said if isinstance(said, dict) else {"content": said})
                for turn, said in enumerate(dialogue)
            ]
        }
        for dialogue in dialogues
    )
    write_json_lines(folder / "chats.jsonl", chats)
    return folder


@pytest.mark.parametrize(
    "text",
    [
        "Have you seen [ITEM]? It's Nolan's best, isn't it...",
        'I loved "[ITEM]" (a sci-fi film) :)\nIt costs $1,200.50 and/or 10%!',
        "[ITEM]'s ending: wow!!",
        "See https://example.com/sale, or write to help@example.com.",
        "你看过[ITEM]吗？很好看。",
        "यह किताब अच्छी है",
    ],
)
def test_tokens_join_up_as_they_were_written(text):
    assert text_of(tokens_of(text)) == text


def test_titles_become_slots():
    mentions = (Mention(0, 4, 8), Mention(9, 12, 17), Mention(1, 21, 23), Mention(2, 23, 23))
    turn = Turn("assistant", "Try Moon by Jones or Up", mentions, (0, 1, 2))
    assert template_of(turn) == "Try [ITEM] by Jones or [ITEM]"


def test_a_labelled_title_becomes_a_slot_though_the_log_gives_no_span(tmp_path):
    said = {"content": "Try The Amber Ledger, or The Woven Lantern", "mentions": [{"id": "b10"}]}
    _, data = prepare(talkrec.load_dataset(shop(tmp_path, [["hi", said]])))
    assert template_of(data.train[0].turns[1]) == "Try [ITEM], or The Woven Lantern"


def test_a_vocabulary_keeps_shared_words_in_their_usual_spelling():
    texts = {
        "ann": "Good: I think Nolan is good zebra zebra",
        "bo": "good, I like Nolan, GOOD good",
    }
    chats = [
        LinkedConversation(Conversation(user, (), user), (Turn("user", text),))
        for user, text in texts.items()
    ]
    assert set(Vocabulary.learnt(chats, 10).spellings) - set(SPECIAL) == {"good", "I", "Nolan"}


def test_a_reply_that_ran_out_of_room_loses_its_last_sentence_but_not_its_only_slot():
    vocabulary = Vocabulary([*SPECIAL, "hi", ".", "try"])
    assert vocabulary.template([7, 8, 9]) == "Hi."
    assert vocabulary.template([7, 8, 9, 6]) == "Hi. Try [ITEM]"


@pytest.mark.parametrize(
    ("before", "detail"),
    [
        ("write to ", "jo.o'neil+shop@mail.example.org"),
        ("write to ", "lwong @ example.com"),
        ("write to ", "rpatel@gmail"),
        ("write to ", "ｈｌｅｅ＠example.com"),
        ("write to ", "pg[at]example[dot]com"),
        ("write to ", "mk at example dot com"),
        ("ring ", "91 23 45"),
        ("ring ", "five five five zero one eight two"),
        ("order nr ", "8127"),
        ("the order was ", "2946"),
        ("Order №", "7265"),
        ("ring ", "+44 (0)20 7946 0958"),
        ("ring ", "(555) 019-9321"),
        ("ring ", "06.12.34.56.78"),
        ("电话是", "13800138000"),
        ("电话是", "１３８００１３８０００"),
        ("it was ", "112-1234567-7654321"),
        ("it was ", "ORD-2026-00417"),
        ("it was ", "1Z999AA10123456784"),
        ("it was ", "X7K9PQ"),
        ("it was ", "48213"),
        ("order ", "4821"),
        ("my order number is ", "A-17"),
        ("Order no. ", "482"),
        ("see #", "482"),
        ("订单号是", "4821"),
    ],
)
def test_details_are_found_whole(before, detail):
    text = f"{before}{detail}, thanks"
    assert [text[start:end] for start, end in details_in(text)] == [detail]


def test_ordinary_numbers_are_no_details():
    text = "From 1990-2000, the 1980s or the mid-90s: my #1, in 1080p, for $1,200.50. Order 2 ps4s."
    assert list(details_in(text + " He is a 10-year-old. Order it for $100 @ noon.")) == []


def test_only_what_the_catalogue_and_the_facts_lack_is_masked(tmp_path):
    graph = talkrec.load_dataset(shop(tmp_path, [["hi"]])).graph
    source = Conversation("c", (), facts=(("shop", "phone", "(555) 010-2000"),))
    text = "ISBN 9780143000017, ring 555 010 2000 or 555 010 2001"
    [turn] = Masker(graph).masked(LinkedConversation(source, (Turn("user", text),))).turns
    assert turn.text == text.replace("555 010 2001", MASK * 12)


def test_a_customers_details_reach_neither_replies_nor_the_folder(tmp_path):
    details = ["ada@example.org", "555-019-9321", "ZX-48213"]
    dialogue = [
        "Where is my book?",
        "It is on its way to {} and {}, as {}.".format(*details),
    ]
    data = shop(tmp_path, [[*dialogue, "And now?", "Try The Amber Ledger."]] * 60)
    model = talkrec.train(data, tmp_path / "model", model="kgsf", settings=SMALL)
    reply = model.model.write([model.situation("Where is my book?").context])[0]
    stored = "".join(path.read_text() for path in (tmp_path / "model").glob("state.json")).lower()
    talkrec.evaluate(model, data, replies=tmp_path / "replies.jsonl")
    stored += (tmp_path / "replies.jsonl").read_text().lower()
    assert "on its way to [masked] and [masked], as [masked]." in stored
    assert not [own for own in ("ada", "example", "555", "9321", "48213") if own in stored + reply]


@pytest.mark.parametrize(
    "options",
    [
        {"model": "kbrd"},
        {"model": "kgsf", "settings": {"copy_head": False}},
        {"model": "kgsf", "settings": {"graph_attention": False}},
        {"model": "kgsf", "settings": {"graph_attention": False, "equations": "paper"}},
        {"model": "transformer"},
    ],
)
def test_the_graph_tells_a_reply_what_the_words_do_not(tmp_path, options):
    """Every title is the same token, so only the recommender knows the genre."""
    dialogues = [
        [f"I loved {book['title']}", f"{book['genre']} suits you, so try {BOOKS[n ^ 1]['title']}."]
        for n, book in enumerate(BOOKS)
    ]
    options = options | {"settings": SMALL | {"reply_epochs": 8} | options.get("settings", {})}
    if options["settings"].get("equations") == "paper":  # it can copy only what was said
        options["settings"] |= {"context_tokens": 2}
        dialogues = [
            [f"{b['genre']}, please. {u}", a] for b, (u, a) in zip(BOOKS, dialogues, strict=True)
        ]
    model = talkrec.train(shop(tmp_path, dialogues * 8), tmp_path / "model", **options)
    templates = model.model.write([model.situation(said).context for said, _ in dialogues])
    right = sum(own.startswith(book["genre"]) for own, book in zip(templates, BOOKS, strict=True))
    assert right <= 8 if options["model"] == "transformer" else right >= 28


def test_redial_follows_what_was_liked_and_not_what_was_only_named(tmp_path):
    def dialogue(number):
        good, bad = BOOKS[number % 4 * 8], BOOKS[(number + 1 + number // 4 % 3) % 4 * 8]
        said = [
            {
                "content": f"I {verb} {book['title']}",
                "mentions": [{"id": book["id"], "liked": liked}],
            }
            for verb, book, liked in (("loved", good, True), ("hated", bad, False))
        ][:: 1 if number // 12 % 2 else -1]
        return [said[0], "Go on.", said[1], f"Try {BOOKS[number % 4 * 8 + 1]['title']}."]

    data = shop(tmp_path, map(dialogue, range(360)))
    recalls = [
        talkrec.evaluate(
            talkrec.train(
                data,
                tmp_path / f"model-{epochs}",
                model="redial",
                task="recommend",
                settings={"sentiment_epochs": epochs},
            ),
            data,
        )["recommend"]["all"]["recall@1"]
        for epochs in (0, 2)
    ]
    assert recalls[0] < 0.7 and recalls[1] > 0.95


@pytest.fixture(scope="module")
def talker(bookshop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("talker") / "model"
    return talkrec.train(bookshop, folder, model="kbrd", settings=SMALL)


def test_a_model_trained_to_recommend_leaves_the_wording_to_the_assistant(bookshop, kbrd_folder):
    assert talkrec.load(kbrd_folder).reply("I loved the amber ledger").source == "catalog"
    assert "reply" not in talkrec.evaluate(kbrd_folder, bookshop)


@pytest.mark.parametrize(
    "said",
    [
        "who wrote the amber ledger?",
        "what do you remember about me?",
        "推荐一本书",
        "a romance under $2",
    ],
)
def test_facts_and_other_languages_are_left_to_the_assistant(talker, said):
    assert talker.reply(said).source == "catalog"


def test_eval_scores_replies_and_saves_them(talker, bookshop, tmp_path):
    greedy = talkrec.load(talker.folder, decoding={"decoding": "greedy"})
    result = talkrec.evaluate(greedy, bookshop, replies=tmp_path / "replies.jsonl")
    figures, saved = result["reply"], (tmp_path / "replies.jsonl").read_text().splitlines()
    assert figures["bleu"] == pytest.approx(100) and 1 < figures["perplexity"] < 1.2
    assert figures["distinct-2/reply"] == result["true_replies"]["distinct-2/reply"] == 5 / 60
    assert len(saved) == 60 and json.loads(saved[1])["template"] == "You might like [ITEM]."


def test_only_decoding_settings_can_change_after_training(talker, films_folder):
    with pytest.raises(talkrec.TalkrecError, match='Unknown setting "reply_dim"'):
        talkrec.load(talker.folder, decoding={"reply_dim": 8})
    with pytest.raises(talkrec.TalkrecError, match="writes no replies"):
        talkrec.load(films_folder, decoding={"top_k": 8})

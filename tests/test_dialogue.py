import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import talkrec
from talkrec.assistant.asking import best_question
from talkrec.assistant.facts import facts_of
from talkrec.assistant.search import TitleSearch
from talkrec.models.base import Writer
from talkrec.models.popularity import Popularity


def facts(recommender, item):
    return facts_of(recommender.graph, recommender.catalog.row(item.id))


def test_limits_last_and_no_item_comes_twice(films):
    chat = films.chat()
    replies = [chat.say(text) for text in ("no drama, from the 90s, surprise me", "more", "others")]
    items = [item for reply in replies for item in reply.items]
    assert len({item.id for item in items}) == 9
    for own in (facts(films, item) for item in items):
        assert "Drama" not in own["genre"] and own["year"][0].startswith("199")


def test_a_client_that_sends_back_plain_text_gets_the_same_conversation(films):
    chat, messages = films.chat(), []
    for text in ("hi", "a comedy", "not those", "the 1980s", "more like the second one", "why?"):
        messages.append({"role": "user", "content": text})
        messages.append({"role": "assistant", "content": films.reply(messages).text})
        assert messages[-1]["content"] == chat.say(text).text


def test_a_disliked_item_pulls_in_no_neighbours(films):
    def nolans(said):
        return sum(
            "Christopher Nolan" in facts(films, i)["director"] for i in films.recommend(said)
        )

    assert nolans("I hated Memento") < nolans("I loved Memento")
    context = films.situation("I hated Memento").context
    assert not context.items and "Memento" not in context.turns[0].text


def test_references_and_answers(films):
    chat = films.chat()
    first, second, third = chat.say("a thriller from before 2000").items
    assert facts(films, second)["director"][0] in chat.say("who directed the second one?").text
    assert (
        films.catalog.descriptions[films.catalog.row(second.id)]
        in chat.say("what's it about?").text
    )
    assert third.reason in chat.say("why the last one?").text
    assert "do not know" in chat.say("did it win an oscar?").text
    chat.say("I didn't like the first one")
    assert (f"item:{first.id}", "disliked") in [(own.key, own.kind) for own in chat.understood]


def test_newer_is_newer_than_the_item_in_focus(films):
    chat = films.chat()
    year = facts(films, chat.say("a comedy from the 80s").items[0])["year"]
    assert all(facts(films, item)["year"] > year for item in chat.say("something newer").items)


def test_when_nothing_fits_it_names_the_limit_and_a_yes_drops_it(films):
    chat = films.chat()
    reply = chat.say("a Miyazaki film from before 1950")
    assert (reply.move, reply.items) == ("relax", [])
    assert "[before 1950]" in reply.text
    assert all(facts(films, i)["director"] == ["Hayao Miyazaki"] for i in chat.say("yes").items)
    assert [own.label for own in chat.understood] == ["Hayao Miyazaki"]


def test_it_asks_only_when_it_knows_too_little(films):
    reply = films.reply("can you recommend something?")
    assert (reply.move, reply.items) == ("question", [])
    chat = films.chat()
    option = chat.say("can you recommend something?").options[1]
    assert all(option in facts(films, item)["genre"] for item in chat.say(option).items)
    assert films.reply("I loved Alien").options == []
    assert len(films.reply("surprise me").items) == 3


def test_the_question_is_about_the_column_that_splits_best(folder_of, tmp_path):
    rows = [
        f"Pot {n},{'red' if n else 'blue'},{['clay', 'iron', 'glass', 'tin'][n % 4]}"
        for n in range(16)
    ]
    data = folder_of(catalog_csv="\n".join(["title,colour,material", *rows]))
    shop = talkrec.train(data, tmp_path / "model", settings={"encoder": "none"})
    columns = shop.tracker.reader.columns
    assert best_question(shop.graph, columns, range(16), ()).column == "material"
    assert best_question(shop.graph, columns, range(1, 16), ["material"]) is None


@pytest.mark.parametrize(
    "text", ["thanks!", "sounds good", "yes", "what's the capital of Peru?", "bye"]
)
def test_small_talk_uses_up_no_items(films, text):
    chat = films.chat()
    chat.say("I loved Alien")
    reply = chat.say(text)
    assert (reply.move, reply.items) == ("small_talk", [])


def test_it_answers_in_the_users_language_and_says_what_the_catalogue_lacks(films):
    assert "《" in films.reply("我喜欢Inception").text
    assert "gives no duration" in films.reply("a comedy under 90 minutes").text
    assert "gives no price" in films.reply("a comedy under 20 dollars").text


def test_limits_hold_for_values_that_came_with_an_update(kbrd_folder, tmp_path):
    folder = shutil.copytree(kbrd_folder, tmp_path / "model")
    (tmp_path / "new.csv").write_text("id,genre\nb00,Cookery\nb01,Cookery")
    talkrec.update(folder, tmp_path / "new.csv", partial=True)
    assert {item.id for item in talkrec.load(folder).recommend("cookery")} == {"b00", "b01"}
    assert len(talkrec.load(folder).recommend("no cookery", top=100)) == 30


@pytest.mark.parametrize(
    ("template", "source", "count"),
    [
        ("Try [ITEM] or [ITEM].", "model", 2),
        ("Hello.", "model", 0),
        (" ", "fallback", 3),
        ("<unk>", "fallback", 3),
        ("Read The Amber Compass.", "fallback", 3),
        ("[ITEM] is only $9.", "fallback", 3),
        ("[ITEM] is a fine fantasy.", "fallback", 3),
        ("[ITEM] is a fine romance.", "model", 1),
    ],
)
def test_a_model_that_writes_replies_words_the_turn(bookshop, tmp_path, template, source, count):
    class Talker(Popularity, Writer):
        tasks = ("recommend", "reply")

        def write(self, contexts):
            return [template] * len(contexts)

    shop = talkrec.train(bookshop, tmp_path / "model", model="popularity")
    shop.model.__class__ = Talker
    reply = shop.reply("a romance")
    assert (reply.source, len(reply.items)) == (source, count)
    assert all(item.title in reply.text and "Orchard" in item.title for item in reply.items)
    assert "[ITEM]" not in reply.text and reply.template.count("[ITEM]") == count


TURNS = [
    "more",
    "no",
    "yes",
    "seen it",
    "something longer",
    "more like the last one",
    "not those",
    "I loved Inception",
    "who directed it?",
    "换一个",
    "I hated the first one",
    "a comedy",
    "hi",
    "why?",
]


# What is said first, and what every later offer must then meet.
LIMITS = {
    "no drama": lambda own: "Drama" not in own["genre"],
    "nothing before 1990": lambda own: int(own["year"][0]) >= 1990,
    "nothing by Christopher Nolan": lambda own: "Christopher Nolan" not in own["director"],
    "不要 Comedy": lambda own: "Comedy" not in own["genre"],
}
FEEDBACK = st.tuples(st.integers(1, 60).map(str), st.sampled_from(["like", "dislike", "seen"]))
NOISE = st.text("xq?!“”《》[]<>%'\\\n\0😀的", min_size=1, max_size=12).filter(str.strip)


@settings(max_examples=60)
@given(
    st.sampled_from(list(LIMITS)), st.lists(st.sampled_from(TURNS) | FEEDBACK | NOISE, max_size=12)
)
def test_random_turns_keep_a_limit_and_offer_nothing_twice_or_disliked(films, limit, turns):
    chat, barred = films.chat(), {"1"}
    for turn in [f"I hated Memento. {limit}", *turns]:
        if isinstance(turn, tuple):
            chat.feedback(*turn)
            barred.add(turn[0])
            continue
        reply = chat.say(turn)
        if reply.move == "relax":
            break  # a yes would now drop a limit, as the user asks
        for item in reply.items:
            assert item.id not in barred and LIMITS[limit](facts(films, item))
            barred.add(item.id)


def test_asking_beats_not_asking(films):
    result = talkrec.simulate(films, talkrec.SAMPLE, split="train", users=120)
    assert result["with_questions"]["turns"] < result["without_questions"]["turns"]


@pytest.mark.parametrize("assent", ["yes", "ok", "好的"])
def test_assent_drops_no_limit_unless_that_was_proposed(films, assent):
    chat = films.chat()
    chat.say("an Edgar Wright comedy")
    assert not films.tracker.allowed(films.situation(chat.messages).state).any()
    chat.say(assent)
    assert {"Edgar Wright", "Comedy"} <= {own.label for own in chat.understood}


@pytest.mark.parametrize("refusal", ["no", "no, keep it", "不用了", "不行"])
def test_declining_to_relax_keeps_every_limit(films, refusal):
    chat = films.chat()
    chat.say("a Miyazaki film from before 1950")
    assert chat.say(refusal).move == "small_talk"
    assert len(chat.understood) == 2


def test_extremes_comparisons_and_stock(films):
    chat = films.chat()
    years = [facts(films, item)["year"][0] for item in chat.say("your oldest ones").items]
    assert sorted(map(int, years)) == sorted(films.catalog.years)[:3]
    assert f"year: {max(years)}" in chat.say("which is the newest?").text
    assert chat.say("do you have Memento?").text.startswith("Yes, I have “Memento”")
    assert "Christopher Nolan" in chat.say("Memento是谁导演的").text


def test_the_words_of_a_range_switch_the_language_back(films):
    chat = films.chat()
    assert "《" in chat.say("我想看喜剧").text
    assert "《" not in chat.say("thrillers older than 1990").text


def labels(chat):
    return {own.label for own in chat.understood}


def test_a_remembered_like_gives_way_only_in_its_own_column(films, tmp_path):
    earlier = films.chat("ada", db=tmp_path / "chats.db")
    for value in ("comedy", "christopher nolan"):
        earlier.memory.set(f"value:{value}", "liked")
    chat = films.chat("ada", db=tmp_path / "chats.db")
    chat.say("a thriller please")
    assert labels(chat) == {"Thriller", "Christopher Nolan"}


def test_starting_over_keeps_what_is_remembered(films, tmp_path):
    films.chat("ada", db=tmp_path / "chats.db").say("I hate horror")
    chat = films.chat("ada", db=tmp_path / "chats.db")
    chat.say("a comedy")
    chat.say("start over")
    assert labels(chat) == {"no Horror"}


def test_a_withdrawn_like_is_not_spoken_of(films):
    chat = films.chat()
    item = chat.say("a thriller from before 2000").items[0]
    chat.feedback(item.id, "like")
    chat.withdraw(f"item:{item.id}")
    assert item.title not in chat.say("more").text


def test_asking_what_to_choose_is_a_request(films):
    reply = films.reply("what should I play?")
    assert reply.items or reply.options


GAMES = """title,designer,description
"Harbor, The",Ines Roth,Trade jalapeño and salt
Citadel,Tom Vale,Build walls
"""


def test_a_small_catalogue_of_games(folder_of, tmp_path):
    games = talkrec.train(
        folder_of(catalog_csv=GAMES), tmp_path / "m", settings={"encoder": "none"}
    )
    assert [own.title for own in games.recommend("nothing with jalapeño")] == ["Citadel"]
    assert "Tom Vale" in games.reply("Who designed Citadel?").text
    assert TitleSearch(games.catalog, games.linker).find("the har", 5) == [0]

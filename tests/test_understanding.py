"""What messages are taken to mean, seen through the limits and stances that they leave."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import talkrec
from benchmarks.understanding import limits_obeyed, tastes
from talkrec.assistant.tracker import Tracker
from talkrec.data.conversation import Message
from talkrec.text.linker import Linker
from talkrec.text.terms import analyser_of
from talkrec.understanding.numerals import numerals_in
from talkrec.understanding.vocabulary import vocabulary

BOOKS = """\
id,title,author,genre,year,price,pages,signed,description
a,Earthsea Voyage,Ursula K. Le Guin,Fantasy,1968,9,200,yes,A mage hunts a shadow.
b,Winter Envoy,Ursula K. Le Guin,Science Fiction,1995,20,300,no,An envoy crosses the ice.
c,Overlook Hotel,Stephen King,Horror,1977,15,450,no,A gory winter.
d,Castle Wuthering,Ann Radcliffe,Gothic Horror|Romance Film,1994,,600,,A haunted moor.
e,Pemberley Letters,Jane Austen,Romance,1813,25,,yes,Two sisters marry.
f,Unfiled Papers,,,,5,100,no,Nobody knows.
"""
BOOKS_IN_CHINESE = """\
id,title,作者,类型,年份,价格,评分
a,三体,刘慈欣,科幻,2008,45,9.3
b,鬼吹灯,天下霸唱,恐怖|冒险,2006,30,8.4
c,白夜行,东野圭吾,悬疑|心理恐怖,1999,25,9.1
d,边城,沈从文,爱情,1934,,8.7
"""


def tracker_of(folder):
    dataset = talkrec.load_dataset(folder)
    return Tracker(Linker(dataset.graph, dataset.language), analyser_of(dataset.language))


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    trackers = {}
    for language, catalog in (("en", BOOKS), ("zh", BOOKS_IN_CHINESE)):
        (folder := tmp_path_factory.mktemp(language)).joinpath("catalog.csv").write_text(catalog)
        trackers[language] = tracker_of(folder)
    return trackers


def left_after(tracker, said):
    state = tracker.track(Message("user", text) for text in said.split(" // "))
    passing = tracker.sieve.passing(state.limits.firm)
    return "".join(tracker.catalog.ids[row] for row in passing.nonzero()[0])


@pytest.mark.parametrize(
    ("said", "left"),
    [
        ("no horror", "abef"),
        ("I'm not into horror or romance", "abf"),
        ("any genre but horror", "abef"),
        ("horror is off the table", "abef"),
        ("Horror? Hard pass.", "abef"),
        ("horror gives me a rash", "abef"),
        ("no fantasy, horror or romance", "bf"),
        ("no romance, horror please", "c"),
        ("romance", "de"),
        ("horror, but not gothic horror", "c"),
        ("a scary romance", "d"),
        ("scifi or fantsy", "ab"),
        ("from the 90s", "bd"),
        ("not from the nineties", "acef"),
        ("nothing older than 1977", "bcd"),
        ("under 20 dollars", "acf"),
        ("no more than twenty bucks", "abcf"),
        ("$10-20", "bc"),
        ("no horror under $16", "af"),
        ("300 pages or more", "bcd"),
        ("under 5 decibels", "abcdef"),
        ("for my 2 kids, under 10 years old", "abcdef"),
        ("by Le Guin", "ab"),
        ("nothing by Stephen King", "abdef"),
        ("by Jorge Borges", ""),
        ("gothic, from before 1900", ""),
        ("Le Guin, from before 1900", ""),
        ("a signed one", "ae"),
        ("nothing gory", "abdef"),
        ("don't show me anything that isn't horror", "cd"),
        ("I don't mind horror", "abcdef"),
        ("Overlook Hotel is a horror book", "abcdef"),
        ("like Overlook Hotel but from the 90s", "bd"),
        ("no horror // under $16 // actually horror is fine", "acf"),
        ("horror // fantasy instead", "a"),
        ("horror // or fantasy", "acd"),
        ("no horror // or fantasy", "bef"),
        ("under $10 // make it 15", "acf"),
        ("by Le Guin, under $10 // forget the budget", "ab"),
        ("by Le Guin // any author", "abcdef"),
        ("no horror, under $10 // start over", "abcdef"),
    ],
)
def test_limits_in_english(shops, said, left):
    assert left_after(shops["en"], said) == left


@pytest.mark.parametrize(
    ("said", "left"),
    [
        ("不要恐怖的", "ad"),
        ("恐怖小说我不喜欢", "ad"),
        ("除了科幻都行", "bcd"),
        ("三十块以内", "bc"),
        ("评分不低于九分", "ac"),
        ("九十年代的", "c"),
        ("东野圭吾写的", "c"),
        ("科幻或者爱情", "ad"),
        ("不要恐怖 // 恐怖其实也可以", "abcd"),
        ("30元以下 // 价格无所谓了", "abcd"),
    ],
)
def test_limits_in_chinese(shops, said, left):
    assert left_after(shops["zh"], said) == left


@pytest.mark.parametrize(
    ("said", "stances"),
    [
        ("loved Alien but hated Titanic", {"Alien": "liked", "Titanic": "disliked"}),
        ("Memento was great and Titanic was awful", {"Memento": "liked", "Titanic": "disliked"}),
        ("I didn't care for Alien or Titanic", {"Alien": "disliked", "Titanic": "disliked"}),
        ("can't go wrong with Inception", {"Inception": "liked"}),
        ("Inception wasn't bad", {"Inception": "named"}),
        ("I've already seen Inception", {"Inception": "seen"}),
        ("I haven't seen Inception", {"Inception": "named"}),
        ("I saw Inception. Hated it.", {"Inception": "disliked"}),
        ("who directed Inception?", {"Inception": "asked"}),
        ("Inception sounds good", {"Inception": "accepted"}),
        ("我喜欢Inception，但是讨厌Titanic", {"Inception": "liked", "Titanic": "disliked"}),
    ],
)
def test_stances_to_items(films, said, stances):
    state = films.situation(said).state
    assert {films.catalog.titles[item]: own for item, own in state.stances.items()} == stances


@pytest.mark.parametrize("said", ["what's the weather like?", "tell us a joke", "I'm a king"])
def test_everyday_words_that_are_surnames_set_no_limit(films, said):
    assert films.situation(said).state.limits.firm == []


@pytest.mark.parametrize(
    ("text", "ends"),
    [
        ("1,299.50", (1299.5, 1299.5)),
        ("2.5k", (2500, 2500)),
        ("a hundred and fifty", (150, 150)),
        ("nineteen ninety-four", (1994, 1994)),
        ("the late 80s", (1985, 1989)),
        ("the 19th century", (1800, 1899)),
        ("一千五", (1500, 1500)),
        ("八点五", (8.5, 8.5)),
        ("八十年代", (1980, 1989)),
    ],
)
def test_numerals(text, ends):
    assert [(own.low, own.high) for own in numerals_in(text)] == [ends]


def test_title_case_categories_are_not_people_and_a_columns_name_gives_its_unit(folder_of):
    kinds = ["Bath", "Wall", "Desk", "Pocket", "Garden", "Travel", "Kitchen", "Sports"]
    names = [f"{kind} {thing}" for kind in kinds for thing in ("Clocks", "Watches")]
    rows = [f"{n:x},Model {n},{name},{30 + n},{100 * (n % 4)}" for n, name in enumerate(names)]
    header = "id,title,range,diameter_mm,water_resistance_m"
    tracker = tracker_of(folder_of(catalog_csv="\n".join([header, *rows])))
    assert left_after(tracker, "a watch, at least 300 metres") == "37bf"


CUES = [" ".join(phrase) for phrase in vocabulary().tags][::7]
PIECES = [
    *"$%+-,.?/<、",
    "20",
    "1990s",
    "两",
    "horror",
    "Le Guin",
    "price",
    "cheaper",
    "too",
    "free",
]


@given(
    st.lists(
        st.lists(st.sampled_from(CUES) | st.sampled_from(PIECES) | st.text(max_size=4)), max_size=4
    )
)
def test_any_words_in_any_order_are_read_without_a_fault(shops, messages):
    for tracker in shops.values():
        state = tracker.track(Message("user", " ".join(words)) for words in messages)
        assert all(limit.conditions for limit in state.limits.firm)


@pytest.mark.parametrize("name", ["1", "4", "8"])
def test_request_sets_that_the_rules_were_written_on(name):
    folder = Path(__file__).parents[1] / "benchmarks/requests" / name
    counts, _ = limits_obeyed(folder, {"encoder": "none"})
    assert counts["all"] / counts["limits"] > 0.97


def test_real_seekers_likes_and_dislikes(redial):
    figures = {
        name: own for name, _, *own in tastes(tracker_of(redial.path), redial.split("valid"))
    }
    assert figures["liked or accepted"][0] > 0.97 and figures["liked or accepted"][1] > 0.5
    assert figures["disliked"][0] > 0.5 and figures["disliked"][1] > 0.15

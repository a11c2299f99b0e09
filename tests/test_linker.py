import pytest
from hypothesis import given
from hypothesis import strategies as st

import talkrec
from benchmarks.linker import measure
from talkrec.data.conversation import Conversation, ItemLabel, Message
from talkrec.text.linker import Linker

CATALOG = """id,title,year,genre,director,aliases
it,It,2017,Horror,Andy Muschietti,
up,Up,2009,Animation,Pete Docter,
her,Her,2013,Romance,Spike Jonze,
saw,Saw,2004,Horror,James Wan,
alien,Alien,1979,Horror,Ridley Scott,
gun,Top Gun,1986,Action,Tony Scott,
matrix,"Matrix, The",1999,Action,Lana Wachowski,
dune84,Dune,1984,Action,David Lynch,
dune21,Dune,2021,Action,Denis Villeneuve,
spider,Spider-Man,2002,Action,Sam Raimi,
amelie,Amélie,2001,Comedy,Jean-Pierre Jeunet,
list,Schindler's List,1993,Drama,Steven Spielberg,
rocky2,Rocky II,1979,Drama,Sylvester Stallone,
shaw,The Shawshank Redemption,1994,Drama,Frank Darabont,
ring,The Lord of the Rings: The Two Towers,2002,Fantasy,Peter Jackson,LOTR
pan,Pan's Labyrinth,2006,Fantasy,Guillermo del Toro,
earth,流浪地球,2019,科幻,郭帆,
live,活着,1994,剧情,张艺谋,
"""


@pytest.fixture(scope="module")
def linker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("films")
    (folder / "catalog.csv").write_text(CATALOG, "utf-8")
    (folder / "triples.csv").write_text("head,relation,tail\nAnimation,alias,cartoon\n")
    return Linker(talkrec.load_dataset(folder).graph, "zh")


def found(linker, text, labels=None):
    graph = linker.graph
    nodes = [mention.node for mention in linker.link(text, labels)]
    return [graph.catalog.ids[n] if n < graph.num_items else graph.name(n) for n in nodes]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("THE MATRIX WAS GREAT", ["matrix"]),
        ("loved matrix and alien", ["matrix", "alien"]),
        ("spiderman, or schindlers list?", ["spider", "list"]),
        ("have you seen amelie or rocky 2", ["amelie", "rocky2"]),
        ("Ame\u0301lie and Pan’s Labyrinth", ["amelie", "pan"]),
        ("shawshenk redemption", ["shaw"]),
        ("the shawshank redemtion", ["shaw"]),
        ("lotr, I mean the two towers", ["ring", "ring"]),
        ("spielberg's dramas", ["Steven Spielberg", "Drama"]),
        ("comedies by del toro, or a cartoon", ["Comedy", "Guillermo del Toro", "Animation"]),
        ("something by Scott", []),
        ("I saw it with her and gave up", []),
        ("It was great. I loved it", []),
        ("an alien feeling", []),
        ("I loved Up and Her", ["up", "her"]),
        ('try "it" or saw (2004)', ["it", "saw"]),
        ("the movie up", ["up"]),
        ("dune 1984 or dune (2021)", ["dune84", "dune21"]),
        ("the 2021 dune, not the original dune", ["dune21", "dune84"]),
        ("我喜欢流浪地球和张艺谋的剧情片", ["earth", "张艺谋", "剧情"]),
        ("人活着就要开心", []),
        ("看过《活着》吗", ["live"]),
    ],
)
def test_names_as_people_type_them(linker, text, expected):
    assert found(linker, text) == expected


def test_a_span_covers_the_title_and_its_year(linker):
    text = "Café? Try Dune (1984)."
    [mention] = linker.link(text)
    assert text[mention.start : mention.end] == "Dune (1984)"


@pytest.mark.parametrize(("year", "expected"), [(1984, "dune84"), (2021, "dune21")])
def test_without_a_year_the_more_popular_remake_is_meant(linker, year, expected):
    studied = Linker(linker.graph, "en")
    studied.study([Conversation("c", (Message("assistant", f"Try Dune ({year})"),))])
    assert found(studied, "I loved dune") == [expected]


def test_labels_replace_items_but_not_entities(linker):
    assert found(linker, "a horror like the matrix", [ItemLabel(4, 14, 24)]) == ["Horror", "alien"]
    assert found(linker, "a horror like the matrix", []) == ["Horror"]


PIECES = st.sampled_from(["dune", "(1984", ")", " ", "'s", "İ", "ß", "活着", "\u0301", "It", "&"])


@given(text=st.lists(PIECES | st.text(max_size=4), max_size=12).map("".join))
def test_mentions_lie_in_the_text_in_order(linker, text):
    ends = [0, *(end for mention in linker.link(text) for end in mention[1:]), len(text)]
    assert ends == sorted(ends)


def test_a_message_of_the_greatest_length_is_linked_throughout(linker):
    message = Message("user", "I loved The Matrix. " * 5000)
    studied = Linker(linker.graph, "en")
    studied.study([Conversation("c", (message,))])
    assert found(studied, message.content) == ["matrix"] * 5000


def test_f1_on_redial_with_bare_lower_case_titles(redial):
    assert measure(redial, redial.splits["train"], bare_titles=True)[2] >= 0.90

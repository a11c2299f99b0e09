import pytest
from hypothesis import given
from hypothesis import strategies as st

import talkrec
from talkrec import TalkrecError
from talkrec.data.table import read_table, write_table

CLEAN = (
    "id,title,author,genre,year,price,isbn\n"
    "1,Emma,Jane Austen,Fiction|Romance,1815,1299.5,9780141439587\n"
    "2,Thérèse Raquin,Émile Zola,Fiction,1868,8.99,9780140449440\n"
)
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def catalog_of(folder_of):
    return lambda text, **more: talkrec.load_dataset(folder_of(catalog_csv=text, **more)).catalog


def test_columns_get_their_roles(catalog_of):
    catalog = catalog_of(CLEAN)
    assert catalog.ids == ["1", "2"]
    assert catalog.attributes["genre"] == [("Fiction", "Romance"), ("Fiction",)]
    assert catalog.numbers == {"year": [1815, 1868], "price": [1299.5, 8.99]}
    assert list(catalog.shown) == ["isbn"]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace("id,title,author", " ID , Name ,AUTHOR"),
        CLEAN.replace("\n", ",\n") + ",,,,\n\n",
        CLEAN.replace("\n1,", "\n\n1.0,"),
        "Our books, spring list\nExported by,shop\n\n" + CLEAN,
        "sep=;\n" + SEMICOLONS.replace("1299.5", "1.299,50 €").replace("8.99", "8,99 €"),
        CLEAN.replace("1299.5", '"$1,299.50"').replace("8.99", "$8.99"),
        CLEAN.replace("Fiction|Romance", '"Fiction, Romance"'),
        CLEAN.replace("Fiction|Romance", "\"['Fiction', 'Romance']\""),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(catalog_of, saved):
    assert catalog_of(saved) == catalog_of(CLEAN)


def test_chinese_as_excel_saves_it(folder_of):
    text = "书名,作者,类型\n三体,刘慈欣,科幻、悬疑\n活着,余华,文学\n"
    dataset = talkrec.load_dataset(folder_of(catalog_csv=text.encode("gb18030")))
    assert dataset.catalog.attributes["类型"][0] == ("科幻", "悬疑")
    assert dataset.settings.language == "zh"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("\n2,", "\n1,"), 'line 3: id "1" is already used on line 2'),
        (CLEAN.replace("title", "heading"), 'line 1: no column "title" .found: id, heading'),
        (CLEAN.replace("Emma", ""), "line 2: the title is empty"),
        (CLEAN.replace("Emma", "Emma, a novel"), "line 2: 8 cells under a header of 7"),
        (CLEAN.replace("Emma", '"Emma'), "line 2: a double quote opens a cell"),
        ('title,note\n"Emma,x\n"Ulysses",y\n', "line 2: a double quote opens a cell"),
        (CLEAN.replace("author", "genre"), 'two columns are named "genre"'),
        (CLEAN + "3,X,Y,Z,1900,ask us,1\n", 'line 4: price "ask us" is not a number'),
        (CLEAN.replace("1299.5", "$5").replace("8.99", "€9"), "line 3: .* Use one unit"),
        ("title,price\nEmma,5\nTotal,5\n", "line 3: this is a row of totals"),
        ("title,available\nEmma,soon\n", 'line 2: available "soon" is neither yes nor no'),
        ("title,year\n", "a header but no items"),
        ("", "it is empty"),
    ],
)
def test_a_fault_names_its_file_line_and_cause(catalog_of, text, message):
    with pytest.raises(TalkrecError, match=f"(?s)catalog.csv.*{message}"):
        catalog_of(text)


@pytest.mark.parametrize(
    ("column", "yes", "no"),
    [("Qty in stock", "12", "0"), ("Status", "Open", "closed"), ("库存状态", "有货", "缺货")],
)
def test_stock_columns_under_other_names(catalog_of, column, yes, no):
    assert catalog_of(f"title,{column}\nA,{yes}\nB,{no}\n").available == [True, False]


def test_cells_as_shops_fill_them(catalog_of):
    catalog = catalog_of(
        "title,Author(s),Shelf,Signed Copy,Pub. Year,price\n"
        "Good Omens,Terry Pratchett & Neil Gaiman,Books > Food & Drink,Yes,1990,POA\n"
        "Good Omens - Paperback,,,No,1991,c. 9\n"
    )
    assert catalog.attributes == {
        "author": [("Terry Pratchett", "Neil Gaiman"), ()],
        "shelf": [("Books", "Food & Drink"), ()],
        "signed_copy": [("signed copy",), ()],
    }
    assert catalog.numbers == {"year": [1990, 1991], "price": [None, 9]}
    assert catalog.editions(0) == [0, 1]


def test_a_comma_inside_one_name_does_not_split_it(catalog_of):
    catalog = catalog_of('title,author\nEmma,"Austen, Jane"\nTehanu,"Le Guin, Ursula K."\n')
    assert catalog.attributes["author"] == [("Austen, Jane",), ("Le Guin, Ursula K.",)]
    assert catalog_of("title\nI, Robot\nEmma\n").titles == ["I, Robot", "Emma"]


def test_items_without_ids_keep_theirs_when_rows_move(catalog_of):
    assert catalog_of("title,year\nDune,1984\nDune,2021\n").ids == ["Dune (1984)", "Dune (2021)"]
    assert catalog_of("title,year\nDune,2021\n").ids == ["Dune (2021)"]


def test_settings_overrule_inference_and_read_back(folder_of):
    text = "heading,size,name\nBoot,42,Acme\nSandal,38,Acme\n"
    stated = '[catalog]\ntitle = "Heading"\nattributes = ["size"]\n'
    dataset = talkrec.load_dataset(folder_of(catalog_csv=text, dataset_toml=stated))
    assert dataset.catalog.attributes == {"size": [("42",), ("38",)], "name": [("Acme",)] * 2}
    printed = dataset.settings.to_toml()
    again = talkrec.load_dataset(folder_of(catalog_csv=text, dataset_toml=printed))
    assert (again.catalog, again.settings) == (dataset.catalog, dataset.settings)


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ('[catalog]\ntitel = "x"', 'Did you mean "catalog.title"'),
        ("format = 2", "Upgrade talkrec"),
        ("[catalog", "not valid TOML"),
        ('[catalog]\ntitle = "nope"', 'no column "nope"'),
    ],
)
def test_bad_settings(catalog_of, stated, message):
    with pytest.raises(TalkrecError, match=message):
        catalog_of(CLEAN, dataset_toml=stated)


def test_triples_join_the_columns_in_one_graph(folder_of):
    triples = "Head;Relation;Tail\njane austen;born in;Steventon\nitem:2;Inspired By;item:1\n"
    graph = talkrec.load_dataset(folder_of(catalog_csv=CLEAN, triples_csv=triples)).graph
    edges = {graph.triple(edge) for edge in range(len(graph.heads))}
    assert len(edges) == 7
    assert {("Jane Austen", "born_in", "Steventon"), ("item:2", "inspired_by", "item:1")} < edges
    with pytest.raises(TalkrecError, match='line 3: "item:9" is not in the catalogue'):
        talkrec.load_dataset(folder_of(catalog_csv=CLEAN, triples_csv=triples.replace("2", "9")))


def test_ratings_and_purchases(folder_of):
    def ratings_of(text):
        return talkrec.load_dataset(folder_of(catalog_csv=CLEAN, ratings_csv=text)).ratings

    ratings = ratings_of("userId,bookId,Rating\nann,1,5\nann,2,1\nbo,2,4\nbo,77,5\n")
    assert ratings.items.tolist() == [0, 1, 1]
    assert (ratings.liked.tolist(), ratings.skipped) == ([True, False, True], 1)
    assert ratings_of("user,item\nann,Emma\n").liked.tolist() == [True]
    with pytest.raises(TalkrecError, match="nor is any other"):
        ratings_of("user,item\nann,77\n")


CELL = st.text('ab ,;"\t\né字', min_size=1).map(str.strip).filter(bool)


@given(rows=st.lists(st.tuples(CELL, CELL), min_size=1, max_size=5))
def test_what_is_written_is_read_back(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    write_table(path, ("title", "note"), rows)
    assert list(zip(*read_table(path, {"title"}).columns.values(), strict=True)) == rows

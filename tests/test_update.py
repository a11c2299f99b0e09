"""A feed that holds only some rows and columns changes nothing else."""

import shutil

import pytest

import talkrec

CATALOG = """id,title,year,gender,price
01,Dune,1965,M,5
02,Emma (2020),1815,F,6
03,Nova (1968),1968,Unisex,7
"""


@pytest.fixture
def fed(folder_of, tmp_path):
    def catalog_after(feed, catalog=CATALOG, partial=True):
        model = tmp_path / "model"
        talkrec.train(folder_of(catalog_csv=catalog), model, settings={"encoder": "none"})
        (tmp_path / "feed.csv").write_text(feed)
        talkrec.update(model, tmp_path / "feed.csv", partial=partial)
        return talkrec.load(model).catalog

    return catalog_after


def test_a_year_in_one_title_erases_no_stated_year(fed):
    catalog = fed("id,title\n01,Dune\n02,Emma (2020)\n03,Nova (1969)\n04,Kim (1901)\n")
    assert catalog.numbers["year"] == [1965, 1815, 1969, 1901]


def test_a_lone_f_is_not_taken_for_false(fed):
    assert fed("id,gender\n01,F\n").attributes["gender"] == [("F",), ("F",), ("Unisex",)]


def test_items_that_go_by_title_and_year_need_the_year(fed):
    with pytest.raises(talkrec.TalkrecError, match=r'no column "year".*by title and year'):
        fed("title,price\nDune,9\n", "title,year,price\nDune,1965,5\nEmma,1815,6\n")


def test_ids_that_lost_their_zeros_are_named_as_the_cause(fed):
    with pytest.raises(talkrec.TalkrecError, match=r'none of the model\'s ids \("1" against "01"'):
        fed(CATALOG.replace("\n0", "\n"), partial=False)


def test_places_in_a_list_hold_when_an_item_has_left_the_catalogue(films, tmp_path):
    first, second, _ = (reply := films.reply("a thriller from before 2000")).items
    data = shutil.copytree(talkrec.SAMPLE, tmp_path / "data", ignore=lambda *_: ["triples.csv"])
    (data / "chats.jsonl").unlink()
    lines = (data / "catalog.csv").read_text().splitlines(keepends=True)
    (data / "catalog.csv").write_text("".join(own for own in lines if first.title not in own))
    later = talkrec.train(data, tmp_path / "model", settings={"encoder": "none"})

    def answer(question):
        asked = {"role": "user", "content": question}
        return later.reply([{"role": "assistant", "content": reply.text}, asked]).text

    assert second.title in answer("who directed the second one?")
    assert second.title not in answer("who directed the first one?")

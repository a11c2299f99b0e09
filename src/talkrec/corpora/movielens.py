"""MovieLens ml-latest-small (Harper and Konstan, 2015), under GroupLens's research licence."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from talkrec.corpora.sources import GITHUB, Files, Source
from talkrec.data.table import read_table, write_table
from talkrec.data.writing import write_catalog
from talkrec.options import Options

# GroupLens may change its own download, so the address is that of a pinned copy.
PINNED = f"{GITHUB}/IvanAziz/QuarentenaDados/0690d111e608672f7644bae66d7d0246590ca22f"
TABLES = {
    name: Source(f"movielens/{name}.csv", f"{PINNED}/ml-latest-small/{name}.csv", checksum)
    for name, checksum in {
        "movies": "5a5f32dd9bb3797b8e728a1b98958789d2b13f294a69fdfbc5727f8a9611aa07",
        "ratings": "aa289ca83157595d0df6aea1be6a4ded676ddc4385472e8313a8ed9805352646",
        "tags": "92a9f8bb7916dceef6151209845788c3643f794dfa79d1feaec7121b5960399d",
        "links": "97ad18e4e56a09363c65676b6cb3482ce3e2cea2372a24620c1599c843325f31",
    }.items()
}


def convert(files: Files, out: Path, settings: Options) -> None:
    tags: dict[str, dict[str, None]] = defaultdict(dict)
    for film, tag in _rows(files, "tags", "movie_id", "tag"):
        tags[film][tag.lower()] = None
    imdb_ids = _imdb_ids(files)
    items = [
        {
            "id": film,
            "title": title,
            "genre": "" if genres == "(no genres listed)" else genres,
            "tag": list(tags[film]),
            "imdb_id": imdb_ids[film],
        }
        for film, title, genres in _rows(files, "movies", "movie_id", "title", "genres")
    ]
    write_catalog(out, items)
    write_ratings(files, out, {imdb_id: film for film, imdb_id in imdb_ids.items()})


def write_ratings(files: Files, out: Path, by_imdb_id: Mapping[str, str]) -> None:
    """Writes the ratings of the films that have an item id in `by_imdb_id`."""
    items = {film: by_imdb_id.get(imdb_id) for film, imdb_id in _imdb_ids(files).items()}
    ratings = _rows(files, "ratings", "user_id", "movie_id", "rating")
    rows = ((user, items[film], rating) for user, film, rating in ratings if items[film])
    write_table(out / "ratings.csv", ("user", "item", "rating"), rows)


def _imdb_ids(files: Files) -> dict[str, str]:
    return {film: f"tt{n:0>7}" for film, n in _rows(files, "links", "movie_id", "imdb_id")}


def _rows(files: Files, name: str, *columns: str) -> Iterator[tuple[str, ...]]:
    table = read_table(files.path(TABLES[name]), columns)
    return zip(*(table.require([column]) for column in columns), strict=True)

"""Who named and liked what: popularity, and items that go together in chats and in ratings."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from talkrec.data.context import LinkedConversation
from talkrec.data.ratings import Ratings
from talkrec.models.hybrid.rows import Rows, count_matrix
from talkrec.models.stages import State, nest, part
from talkrec.nn.lists import Floats

NEIGHBOURS = 150
MAX_BASKET = 300
HALF_LIVES = (2000, 300)  # in conversations
COUNTS = ("named", "offered", "offered_lately", "offered_just_now", "named_by_users_lately")


class Behaviour:
    """Tables have a row for each item, and at most `NEIGHBOURS` entries in a row."""

    def __init__(self, chats: State, ratings: State, items: int) -> None:
        """Items that were added since the counts were made get zeros."""
        added = items - len(ratings["likes"])
        self.counts: Floats = np.pad(chats["counts"], ((0, 0), (0, added)))
        """[COUNTS, items]"""
        self.likes: Floats = np.pad(ratings["likes"], (0, added))
        self.together = Rows(**part("together", chats)).padded(items)
        self.liked_together = Rows(**part("together", ratings)).padded(items)
        self.fame = self.counts[2] + self.likes / max(float(self.likes.mean()), 1)


def count_chats(chats: Sequence[LinkedConversation], items: int) -> State:
    """Chats are in time order."""

    def named(*roles: str) -> sparse.csr_array:
        lists = ([i for t in chat.turns if t.role in roles for i in t.items] for chat in chats)
        return count_matrix(lists, items).sign()

    offered, by_users = named("assistant"), named("user")
    baskets = (offered + by_users).sign()
    ages = np.arange(len(chats), dtype=np.float32)[::-1]
    lately, just_now = (0.5 ** (ages / half_life) for half_life in HALF_LIVES)
    counts = [
        baskets.sum(0),
        offered.sum(0),
        lately @ offered,
        just_now @ offered,
        lately @ by_users,
    ]

    weighted = _capped(baskets).multiply(np.sqrt(0.2 + lately)[:, None]).tocsr()
    return {
        "counts": np.array(counts, dtype=np.float32),
        **nest("together", _cosine_neighbours(weighted).state()),
    }


def count_ratings(ratings: Ratings | None, items: int) -> State:
    baskets = sparse.csr_array((0, items), dtype=np.float32)
    if ratings is not None and (liked := ratings.liked).any():
        places = ratings.users[liked], ratings.items[liked]
        ones = np.ones(liked.sum(), dtype=np.float32)
        baskets = sparse.csr_array((ones, places), (ratings.users.max() + 1, items)).sign()
    together = _cosine_neighbours(_capped(baskets))
    return {"likes": baskets.sum(0).astype(np.float32), **nest("together", together.state())}


def _capped(baskets: sparse.csr_array) -> sparse.csr_array:
    """A seeded sample of each very large basket, whose pairs would be quadratic in number."""
    draws = baskets.copy()
    draws.data = np.random.default_rng(0).uniform(1, 2, draws.nnz)
    return Rows.of(draws, MAX_BASKET).matrix(baskets.shape[1]).sign()


def _without_diagonal(matrix: sparse.sparray, offset: int = 0) -> sparse.csr_array:
    pairs = matrix.tocoo()
    kept = pairs.row + offset != pairs.col
    return sparse.csr_array((pairs.data[kept], (pairs.row[kept], pairs.col[kept])), pairs.shape)


def _cosine_neighbours(baskets: sparse.csr_array, block: int = 2000) -> Rows:
    """Shrunk cosines between items, a block of rows at a time, so that no full matrix is held."""
    scaled = baskets.multiply((baskets.power(2).sum(0) + 3) ** -0.5).tocsr()
    by_item, items = scaled.T.tocsr(), baskets.shape[1]
    blocks = [
        Rows.of(_without_diagonal(by_item[start : start + block] @ scaled, start), NEIGHBOURS)
        for start in range(0, items, block)
    ]
    return Rows.of(sparse.vstack([rows.matrix(items) for rows in blocks]))

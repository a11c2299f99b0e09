"""What is kept about one user, for them to see, correct and erase."""

from dataclasses import dataclass

from talkrec.assistant.state import TASTES, VALUE_PREFIX
from talkrec.assistant.store import Store
from talkrec.data.catalog import ITEM_PREFIX
from talkrec.errors import NotFoundError, TalkrecError, unknown_name
from talkrec.understanding.meaning import Stance
lazy from talkrec.assistant.recommender import Recommender


@dataclass(frozen=True)
class Kept:
    key: str
    """`item:` and an id, or `value:` and a name."""
    stance: str
    label: str


class Memory:
    def __init__(self, recommender: Recommender, store: Store, user: str) -> None:
        self._recommender, self._store, self.user = recommender, store, user

    def list(self) -> list[Kept]:
        """The latest first."""
        rows = reversed(self._store.memory(self.user))
        return [Kept(key, stance, self._label(key)) for key, stance, _ in rows]

    def set(self, key: str, stance: str) -> None:
        is_value = key.startswith(VALUE_PREFIX)
        choices = [*TASTES] if is_value else [*TASTES, Stance.SEEN]
        if stance not in choices:
            raise TalkrecError(unknown_name("stance", stance, choices))
        if is_value:
            value = self._recommender.tracker.value_named(key.removeprefix(VALUE_PREFIX))
            if not value.nodes:
                raise NotFoundError("The catalogue has no such value.")
            key = VALUE_PREFIX + value.name.casefold()
        elif key.startswith(ITEM_PREFIX):
            self._recommender.catalog.row(key.removeprefix(ITEM_PREFIX))
        else:
            raise TalkrecError(
                f'A key is "{ITEM_PREFIX}" and an id, or "{VALUE_PREFIX}" and a name.'
            )
        self._store.remember(self.user, key, Stance(stance))

    def forget(self, key: str) -> None:
        self._store.forget(self.user, key)

    def erase(self) -> None:
        """All of it, with every conversation of this user."""
        self._store.erase_user(self.user)

    def _label(self, key: str) -> str:
        if key.startswith(VALUE_PREFIX):
            return self._recommender.tracker.value_named(key.removeprefix(VALUE_PREFIX)).name
        catalog = self._recommender.catalog
        row = catalog.row_of_key(key)
        return key if row is None else catalog.titles[row]

"""What is kept about one user, for them to see, correct and erase."""

from dataclasses import dataclass

from talkrec.assistant.state import ITEM_KEY, TASTES, VALUE_KEY
from talkrec.assistant.store import Store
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
        is_value = key.startswith(VALUE_KEY)
        choices = [*TASTES] if is_value else [*TASTES, Stance.SEEN]
        if stance not in choices:
            raise TalkrecError(unknown_name("stance", stance, choices))
        if is_value:
            value = self._recommender.tracker.value_named(key.removeprefix(VALUE_KEY))
            if not value.nodes:
                raise NotFoundError("The catalogue has no such value.")
            key = VALUE_KEY + value.name.casefold()
        elif key.startswith(ITEM_KEY):
            self._recommender.catalog.row(key.removeprefix(ITEM_KEY))
        else:
            raise TalkrecError(f'A key is "{ITEM_KEY}" and an id, or "{VALUE_KEY}" and a name.')
        self._store.remember(self.user, key, Stance(stance))

    def forget(self, key: str) -> None:
        self._store.forget(self.user, key)

    def erase(self) -> None:
        """All of it, with every conversation of this user."""
        self._store.erase_user(self.user)

    def _label(self, key: str) -> str:
        if key.startswith(VALUE_KEY):
            return self._recommender.tracker.value_named(key.removeprefix(VALUE_KEY)).name
        catalog = self._recommender.catalog
        row = catalog.row_of.get(key.removeprefix(ITEM_KEY))
        return key if row is None else catalog.titles[row]

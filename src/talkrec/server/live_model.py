"""Holds the model that is being served, and swaps it when its folder or its files change."""

import gc
import logging
from functools import partial
from pathlib import Path
from threading import Event, Lock

from talkrec.assistant.recommender import Recommender, load
from talkrec.assistant.search import TitleSearch
from talkrec.errors import TalkrecError
from talkrec.training.model_folder import FILES, MANIFEST

POLL_SECONDS = 1.0

log = logging.getLogger(__name__)


def settle_memory() -> None:
    """Frees an earlier model, and spares later collections the walk through this one."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()


class Served:
    def __init__(self, recommender: Recommender) -> None:
        self.recommender = recommender
        self.search = TitleSearch(recommender.catalog, recommender.linker)
        # The first turn builds tables that later ones reuse.
        opening = [{"role": "user", "content": "something good"}]
        recommender.reply(
            {"messages": opening, "candidates": recommender.standing.candidates or ["Yes."]}
        )


class LiveModel:
    def __init__(
        self, folder: Path, facts: Path | None = None, replies: Path | None = None
    ) -> None:
        self._folder, self._files = folder, list(filter(None, (facts, replies)))
        self._load = partial(load, folder, facts=facts, replies=replies)
        self._stamp, self._loading = self._read_stamp(), Lock()
        self.served = Served(self._load())

    def watch(self, stop: Event) -> None:
        while not stop.wait(POLL_SECONDS):
            before = id(self.served)
            self.refresh()
            if id(self.served) != before and not stop.wait(POLL_SECONDS):  # for turns under way
                settle_memory()

    def refresh(self) -> None:
        """The old model answers until the new one is ready, and stays if that cannot be read."""
        with self._loading:  # MCP runs each call on a thread of its own
            stamp = self._read_stamp()
            if stamp == self._stamp:
                return
            try:
                self.served = Served(self._load())
                log.info("Now serving the changed model in %s.", self._folder)
            except (TalkrecError, OSError) as error:
                log.error("Still serving the earlier model. %s", error)
            self._stamp = stamp

    def _read_stamp(self) -> tuple[object, ...]:
        """Of every file, so that a copy which is still under way is tried again when it ends."""
        try:
            paths = [p for p in sorted(self._folder.iterdir()) if p.name in (MANIFEST, *FILES)]
            stats = [(path.name, path.stat()) for path in paths + self._files]
        except OSError:
            return ()
        return tuple((name, own.st_ino, own.st_mtime_ns, own.st_size) for name, own in stats)

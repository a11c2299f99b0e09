"""Holds the model that is being served, and swaps it when its folder changes."""

import logging
from pathlib import Path
from threading import Event

from talkrec.assistant.recommender import Recommender, load
from talkrec.assistant.search import TitleSearch
from talkrec.errors import TalkrecError
from talkrec.training.model_folder import FILES, MANIFEST

POLL_SECONDS = 1.0

log = logging.getLogger(__name__)


class Served:
    def __init__(self, recommender: Recommender) -> None:
        self.recommender = recommender
        self.search = TitleSearch(recommender.catalog, recommender.linker)
        recommender.reply("something good")  # the first turn builds tables that later ones reuse


class LiveModel:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._stamp = self._read_stamp()
        self.served = Served(load(folder))

    def watch(self, stop: Event) -> None:
        while not stop.wait(POLL_SECONDS):
            self.refresh()

    def refresh(self) -> None:
        """The old model answers until the new one is ready, and stays if that cannot be read."""
        stamp = self._read_stamp()
        if stamp in (None, self._stamp):
            return
        try:
            self.served = Served(load(self._folder))
            log.info("Now serving the changed model in %s.", self._folder)
        except (TalkrecError, OSError) as error:
            log.error("Still serving the earlier model. %s", error)
        self._stamp = stamp

    def _read_stamp(self) -> tuple[object, ...] | None:
        """Of every file, so that a copy which is still under way is tried again when it ends."""
        try:
            stats = [(path.name, path.stat()) for path in sorted(self._folder.iterdir())]
        except OSError:
            return None
        own = [(n, s.st_ino, s.st_mtime_ns, s.st_size) for n, s in stats if n in (MANIFEST, *FILES)]
        return tuple(own)

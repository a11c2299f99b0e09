"""Opens a SQLite or PostgreSQL database, and brings its tables up to date."""

import logging
import re
import sqlite3
import time
from pathlib import Path

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    QueuePool,
    create_engine,
    event,
    func,
    inspect,
    make_url,
    select,
)
from sqlalchemy.exc import ArgumentError, DBAPIError
lazy from alembic import command
lazy from alembic.config import Config

from talkrec.assistant.store.schema import DATABASE_FORMAT, VERSION_TABLE
from talkrec.errors import TalkrecError, missing_extra

MIGRATION_LOCK, USER_LOCKS = 7_461_726, 7_461_727  # any numbers that all workers share
WAIT_SECONDS, PAUSE_SECONDS = 15, 0.02

log = logging.getLogger(__name__)


def default_database(model: Path) -> Path:
    """Beside the model, because training again replaces all that its folder holds."""
    # A link keeps its own name, so that moving it to another model leaves the conversations.
    model = model.parent.resolve() / model.name if model.is_symlink() else model.resolve()
    return model.with_name(f"{model.name}.chats.db")


def open_database(address: str | Path | None, *, create: bool) -> Engine:
    """A URL or a SQLite file. None gives a database that lasts as long as the engine."""
    url = _url_of(address)
    try:
        engine = _sqlite(url, create) if url.get_backend_name() == "sqlite" else _postgres(url)
        with engine.begin() as connection:
            _migrate(connection)
    except DBAPIError as error:
        cause = str(error.orig).strip().splitlines()[0]
        raise TalkrecError(f"Cannot open the database {url.set(query={})}: {cause}") from error
    return engine


def queue_for(connection: Connection, user: str | None) -> None:
    """One user's writers take turns. On PostgreSQL, their row locks could otherwise deadlock."""
    if user is not None and connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(USER_LOCKS, func.hashtext(user))))


def clear_log(engine: Engine) -> None:
    """SQLite overwrites erased rows, but its write-ahead log still has their old pages."""
    if engine.dialect.name == "sqlite":
        with engine.raw_connection() as raw:
            assert raw.driver_connection
            _insist(raw.driver_connection, "wal_checkpoint(TRUNCATE)")


def _url_of(address: str | Path | None) -> URL:
    if isinstance(address, str) and "://" not in address and re.search(r"=|@|^\w{2,}:", address):
        raise TalkrecError(
            "The database must be a file name, or a URL: postgresql://USER@HOST/NAME."
        )
    if address is None or "://" not in str(address):
        return URL.create("sqlite", database=None if address is None else str(address))
    try:
        url = make_url(str(address))
    except (ArgumentError, ValueError) as error:
        raise TalkrecError(
            "The database URL cannot be read. Write postgresql://USER@HOST/NAME."
        ) from error
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername != "sqlite":
        raise TalkrecError(f'Unknown database "{url.drivername}". Use sqlite or postgresql.')
    return url


def _sqlite(url: URL, create: bool) -> Engine:
    if url.database and url.database != ":memory:" and not (path := Path(url.database)).exists():
        if not create:
            raise TalkrecError(f"There is no database at {path}. Name one with --db.")
        if not path.parent.is_dir():
            raise TalkrecError(f"Cannot make the database {path}: its folder does not exist.")
        path.touch(0o600)
    # One connection: SQLite has one writer at a time, and a pool's queue is fairer than its own.
    engine = create_engine(
        url,
        poolclass=QueuePool,
        pool_size=1,
        max_overflow=0,
        hide_parameters=True,
        connect_args={"check_same_thread": False, "timeout": WAIT_SECONDS, "isolation_level": None},
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        _insist(connection, "journal_mode=WAL")
        for pragma in ("synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A reader that later writes fails at once if another process wrote between; this waits.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    return engine


def _insist(connection: sqlite3.Connection, pragma: str) -> None:
    """For the pragmas at which SQLite gives way to another process at once, whatever `timeout`."""
    deadline = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < deadline:
        try:
            if connection.execute(f"PRAGMA {pragma}").fetchall()[0][0] != 1:  # 1: a busy checkpoint
                return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise
        time.sleep(PAUSE_SECONDS)
    log.warning("Another program holds the database, so PRAGMA %s was not done.", pragma)


def _postgres(url: URL) -> Engine:
    try:
        return create_engine(
            url,
            isolation_level="READ COMMITTED",  # each statement sees what a lock's holder wrote
            pool_pre_ping=True,
            hide_parameters=True,
            connect_args={"connect_timeout": WAIT_SECONDS},
        )
    except ImportError as error:
        raise missing_extra("PostgreSQL", "postgres") from error


def _migrate(connection: Connection) -> None:
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
    if inspect(connection).has_table(VERSION_TABLE):
        stated = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
        if stated == DATABASE_FORMAT:
            return
        if stated and int(stated) > int(DATABASE_FORMAT):
            raise TalkrecError(
                f"The database has format {stated}, and this talkrec reads format "
                f"{DATABASE_FORMAT}. Upgrade talkrec."
            )

    config = Config(attributes={"connection": connection})
    scripts = str(Path(__file__).parent / "migrations")
    config.set_main_option("script_location", scripts.replace("%", "%%"))
    command.upgrade(config, DATABASE_FORMAT)

import os
import secrets
from pathlib import Path

import psycopg
import pytest
from hypothesis import settings
from sqlalchemy import make_url

import talkrec
from talkrec.testing.bookshop import write_bookshop

pytest.register_assert_rewrite("talkrec.testing.contract", "talkrec.testing.responder_contract")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpora():
    folder = os.environ.get("TALKREC_CORPORA")
    if not folder:
        pytest.skip("set TALKREC_CORPORA to the folder of public corpora")
    return Path(folder)


@pytest.fixture(scope="session")
def needs_hub():
    if os.environ.get("HF_HUB_OFFLINE"):
        pytest.skip("HF_HUB_OFFLINE is set, and this test downloads pretrained weights")


@pytest.fixture(scope="session")
def redial(corpora, tmp_path_factory):
    out = tmp_path_factory.mktemp("redial") / "data"
    return talkrec.load_dataset(talkrec.convert("redial", out, source=corpora))


@pytest.fixture(scope="session")
def bookshop(tmp_path_factory):
    return write_bookshop(tmp_path_factory.mktemp("bookshop") / "data")


@pytest.fixture(scope="session")
def backbones(tmp_path_factory):
    from tiny_backbones import write_backbones  # imports transformers, which is slow

    return write_backbones(tmp_path_factory.mktemp("backbones"))


@pytest.fixture(scope="session")
def kbrd_folder(bookshop, tmp_path_factory):
    out = tmp_path_factory.mktemp("kbrd") / "model"
    talkrec.train(bookshop, out, model="kbrd", task="recommend")
    return out


@pytest.fixture(scope="session")
def films_folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("films") / "model"
    talkrec.train(talkrec.SAMPLE, out, settings={"encoder": "none"})
    return out


@pytest.fixture(scope="session")
def films(films_folder):
    return talkrec.load(films_folder)


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    """The address of an empty database."""
    if request.param == "sqlite":
        return str(tmp_path / "chats.db")
    if not (server := os.environ.get("TALKREC_POSTGRES")):
        pytest.skip("set TALKREC_POSTGRES to the URL of a PostgreSQL server for tests")
    name = f"test_{secrets.token_hex(6)}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return make_url(server).set(database=name).render_as_string(hide_password=False)


@pytest.fixture
def folder_of(tmp_path_factory):
    """Makes a dataset folder: `folder_of(catalog_csv="...", chats_jsonl=b"...")`."""

    def make(**files):
        folder = tmp_path_factory.mktemp("data")
        for key, content in files.items():
            name = ".".join(key.rsplit("_", 1)).replace("_", "-")
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder

    return make

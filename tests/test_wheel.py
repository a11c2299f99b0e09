"""The wheel works away from the checkout. It borrows the tests' libraries, to spare a download."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import httpx
import pytest

from benchmarks.service import serving

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The folder of programs of a new environment."""
    home = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", home],
        cwd=ROOT,
        check=True,
    )
    venv.create(home / "env")
    pip = [sys.executable, "-m", "pip", "--python", home / "env/bin/python", "install", "--quiet"]
    subprocess.run([*pip, "--no-deps", "--no-index", *home.glob("*.whl")], check=True)
    # A folder that is named in this way has no .pth file read, so the checkout stays out of reach.
    [packages] = home.glob("env/lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return home / "env/bin"


def test_the_demo_talks_and_the_server_has_its_page(installed, films_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "no-cache"))
    where = [installed / "python", "-c", "import talkrec; print(talkrec.__file__)"]
    assert Path(subprocess.check_output(where, text=True)).is_relative_to(installed.parent)
    said = subprocess.check_output([installed / "talkrec", "demo"], input="", text=True)
    assert "directed" in said

    program = [installed / "talkrec"]
    with (
        serving(films_folder, "--db", "chats.db", program=program) as (_, port),
        httpx.Client(base_url=f"http://127.0.0.1:{port}") as client,
    ):
        page = ROOT / "src/talkrec/server/page"
        assert client.get("/").content == (page / "index.html").read_bytes()
        for own in page.iterdir():
            assert client.get(f"/page/{own.name}").content == own.read_bytes()
        path = f"/v1/conversations/{client.post('/v1/conversations').json()['id']}/messages"
        assert len(client.post(path, json={"content": "a comedy"}).json()["items"]) == 3

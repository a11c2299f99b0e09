"""The docs' examples run, with small stand-ins under the names that they use."""

import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import talkrec
from benchmarks.page import BENCHMARKS, PAGE, with_figures
from benchmarks.service import serving
from talkrec.cli.main import app
from talkrec.models import model_class
from talkrec.testing.help_desk import write_help_desk
from talkrec.workflows import configured

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(?s)```(sh|python)\n(.*?)```")
# These download, need other hosts or need people, so only their options are checked.
NOT_RUN = re.compile(r"talkrec (data|experiment|score-sheets)|--model (unicrs|lm)|\.example")
SMALL = {"encoder": "none", "epochs": 1, "reply_epochs": 1, "pretrain_epochs": 1, "reply_dim": 16}
SHOPS = "name,street\nJoe's Café,12 Quay Street\n"


@pytest.fixture(scope="module")
def stand_ins(films_folder, tmp_path_factory):
    home, first = tmp_path_factory.mktemp("stand-ins"), ROOT / "tests/formats/1"
    desk = write_help_desk(tmp_path_factory.mktemp("desk"), 100)
    folders = {
        **dict.fromkeys(("my-data", "data/redial"), first / "data"),
        **dict.fromkeys(
            ("desk", "my-chats", "data/kvret", "data/kdconv", "data/dailydialog"), desk
        ),
        **dict.fromkeys(("runs/mine", "runs/hybrid", "runs/redial"), first / "hybrid"),
        "runs/films": films_folder,
        "runs/kgsf": first / "kgsf-replies",
        "runs/kbrd": first / "pcr-replies",
    }
    for name, source in folders.items():
        shutil.copytree(source, home / name)
    shutil.copy(first / "data/catalog.csv", home / "newer-catalog.csv")
    shutil.copy(first / "data/chats.jsonl", home)
    (home / "shops.csv").write_text(SHOPS, "utf-8")
    (home / "approved.txt").write_text("It is on the corner.\nAsk at the desk.\n")
    return home


class Reader:
    """Types a page's examples, one after the other."""

    def __init__(self, servers):
        self.servers, self.port = servers, 8000

    def here(self, text):
        return re.sub(r"(localhost|127\.0\.0\.1):8000", f"127.0.0.1:{self.port}", text)

    def shell(self, block):
        for line in re.split(r"\n| && ", block.replace("\\\n", "").strip()):
            program, *arguments = shlex.split(line, comments=True)
            if program == "talkrec" and NOT_RUN.search(line):
                self.check(*arguments)
            elif program == "talkrec":
                self.talkrec(*arguments)
            elif program == "curl":
                line = self.here(line).replace("curl", "curl --fail --silent --noproxy '*'")
                subprocess.run(line, shell=True, check=True)
            elif program in ("cat", "ln"):
                subprocess.run(line, shell=True, check=True)

    def check(self, name, *arguments):
        command = typer.main.get_command(app).commands[name]
        given = command.make_context(name, list(arguments)).params
        if name == "train":
            settings = dict(own.split("=") for own in given["settings"] or ())
            configured(given["model"] or "hybrid", given["task"], given["preset"], settings)
        return given

    def talkrec(self, name, *arguments):
        output = None
        if ">" in arguments:
            *arguments, _, output = arguments
        if name == "serve":
            _, self.port = self.servers.enter_context(serving(*arguments))
            return
        if name == "train":
            given = self.check(name, *arguments)
            known = model_class(given["model"] or "hybrid").Config.model_fields
            arguments = [*arguments, *(f"--set={k}={v}" for k, v in SMALL.items() if k in known)]
            if not given["overwrite"]:
                shutil.rmtree(given["out"], ignore_errors=True)
        if name == "export":
            talkrec.load(arguments[0]).chat("ada").say("a mystery")
        result = CliRunner().invoke(app, [name, *arguments], "Hello\n", catch_exceptions=False)
        assert result.exit_code == 0, result.output
        if output:
            Path(output).write_text(result.stdout)


@pytest.mark.parametrize(
    "page", [own for own in PAGES if BLOCK.search(own.read_text("utf-8"))], ids=lambda p: p.stem
)
def test_a_pages_examples_run(page, stand_ins, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / "home"))
    Path("runs/live").symlink_to("mine")
    with ExitStack() as servers:
        reader = Reader(servers)
        for language, block in BLOCK.findall(page.read_text("utf-8")):
            if language == "sh":
                reader.shell(block)
            else:
                with monkeypatch.context() as patch:
                    patch.setenv("TALKREC_TOKEN_SECRET", "s" * 64)
                    exec(compile(reader.here(block), str(page), "exec"), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"(?m)^#+ (.+)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_each_benchmark_has_one_place_in_the_results():
    page = PAGE.read_text("utf-8")
    assert re.findall(r"<!-- figures: (\S+) -->", page) == list(BENCHMARKS)
    changed = with_figures(page, "linker", r"| \1 |")
    assert "linker -->\n| \\1 |\n<!-- end -->" in changed
    assert changed.partition("## The assistant")[2] == page.partition("## The assistant")[2]

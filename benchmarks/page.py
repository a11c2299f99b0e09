"""The benchmarks by name, and their places in the page of results.

A benchmark takes a `Workbench`. It yields a table's rows, header first, and any sentences to go
below it.
"""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name

lazy import torch

PAGE = Path(__file__).parents[1] / "docs" / "results.md"
BENCHMARKS = {
    "redial": "accuracy:redial",
    "signals": "accuracy:signals",
    "few-chats": "accuracy:few_chats",
    "other-corpora": "accuracy:other_corpora",
    "linker": "linker:linker",
    "limits": "understanding:limits",
    "wording": "replies:wording",
    "seekers": "understanding:seekers",
    "simulated-users": "understanding:simulated_users",
    "commands": "paths:commands",
    "calls": "paths:calls",
    "training-step": "training_step:training_step",
    "training": "replies:training_times",
    "reply-speed": "replies:speed",
    "unicrs-steps": "unicrs:steps",
    "unicrs-turns": "unicrs:turns",
    "responders": "responders:responders",
    "recommending": "serving:recommending",
    "service": "service:load",
    "catalogues": "scale:catalogues",
}
PLACE = r"(?s)(<!-- figures: {} -->\n).*?(<!-- end -->)"


def measured(name, bench):
    parts = list(resolve_name(f"benchmarks.{BENCHMARKS[name]}")(bench))
    header, *rows = (part for part in parts if not isinstance(part, str))
    lines = [_line(header), "|---" * len(header) + "|", *map(_line, rows), ""]
    return "\n".join([*lines, *(part for part in parts if isinstance(part, str)), _machine()])


def with_figures(page, name, figures):
    page, places = re.subn(PLACE.format(name), lambda own: f"{own[1]}{figures}\n{own[2]}", page)
    if places != 1:
        raise ValueError(f'The page has {places} places for "{name}", and needs one.')
    return page


def _line(cells):
    return f"| {' | '.join(map(str, cells))} |"


def _machine():
    halves = "with" if torch.cpu.get_capabilities().get("avx512_bf16") else "without"
    python, library = (
        own.rpartition(".")[0] for own in (platform.python_version(), version("torch"))
    )
    return (
        f"*{os.process_cpu_count()} cores {halves} bfloat16, Python {python}, PyTorch {library}.*"
    )

"""Takes the README's picture of the page.

python -m benchmarks.screenshot runs/films docs/page.png
"""

import shutil
import sys
import tempfile

from playwright.sync_api import expect, sync_playwright

from benchmarks.service import serving

SCRIPT = ("Hi!", "I loved Inception but hated Titanic. No horror, and nothing before 1995")
QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")


def chromium(playwright):
    flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET)]
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


def main():
    model, picture = sys.argv[1:]
    with (
        tempfile.TemporaryDirectory() as scratch,
        serving(model, "--db", f"{scratch}/chats.db") as (_, port),
        sync_playwright() as playwright,
    ):
        page = chromium(playwright).new_page(viewport={"width": 1200, "height": 750})
        page.goto(f"http://127.0.0.1:{port}/")
        for count, text in enumerate(SCRIPT, start=1):
            page.fill("#message", text)
            page.keyboard.press("Enter")
            expect(page.locator(".turn")).to_have_count(count)
        page.screenshot(path=picture)


if __name__ == "__main__":
    main()

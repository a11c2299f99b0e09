"""The page in real Chromium."""

import os
import shutil
import time

import jwt
import pytest
from playwright.sync_api import expect, sync_playwright

import talkrec
from benchmarks.screenshot import chromium
from benchmarks.service import serving

SECRET = "s" * 40
HOSTILE = "<img src=x onerror=window.hacked=1>"


@pytest.fixture(scope="module")
def url(films_folder, tmp_path_factory):
    home = tmp_path_factory.mktemp("page")
    folder = shutil.copytree(films_folder, home / "model")
    row = f"x,{HOSTILE},Polka,{HOSTILE},{HOSTILE},javascript:window.hacked=1"
    (home / "new.csv").write_text(f"id,title,genre,director,description,url\n{row}")
    talkrec.update(folder, home / "new.csv", partial=True, force=True)
    with serving(
        folder, "--rate", "1000", environment=os.environ | {"TALKREC_TOKEN_SECRET": SECRET}
    ) as (_, port):
        yield f"http://127.0.0.1:{port}/"


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("install Chromium, as chromium on the PATH")
    with sync_playwright() as playwright:
        yield chromium(playwright)


@pytest.fixture
def page(browser, url):
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("request", lambda own: own.url.startswith((url, "data:")) or faults.append(own.url))
    page.goto(url)
    yield page
    page.close()
    assert faults == []


def say(page, text):
    turns = page.locator(".turn").count()
    page.get_by_role("combobox").fill(text)
    page.keyboard.press("Enter")
    expect(page.locator(".turn")).to_have_count(turns + 1)


def test_cards_chips_and_history(page):
    say(page, "I loved Memento, but no horror")
    expect(page.locator(".card")).to_have_count(3)
    expect(page.locator(".path .node").first).to_have_text("Memento")
    page.locator(".card").first.get_by_role("button", name="Dislike").click()
    page.get_by_role("button", name="Remove: no Horror").click()
    expect(page.locator(".chip.refused")).to_have_count(0)
    page.reload()
    expect(page.locator(".user")).to_have_text("I loved Memento, but no horror")
    expect(page.locator(".chip")).to_have_count(2)
    expect(page.locator("[aria-pressed=true]")).to_have_text("Dislike")


def test_by_keyboard_on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 640})
    expect(page.get_by_role("combobox")).to_be_focused()
    page.keyboard.type("I loved the dark kn")
    expect(page.get_by_role("option", name="The Dark Knight")).to_be_visible()
    for key in ("ArrowDown", "Enter", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".user")).to_have_text("I loved The Dark Knight")
    expect(page.locator(".card")).to_have_count(3)
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".chip.seen")).to_have_count(1)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.get_by_role("button", name="Send")).to_be_in_viewport()


def test_text_stays_text(page):
    say(page, f"polka {HOSTILE[:-1]}")
    page.get_by_role("button", name="New chat").click()
    expect(page.locator(".turn")).to_have_count(0)
    say(page, "polka")
    expect(page.locator(".card h3")).to_have_text(HOSTILE)
    assert page.locator("main img, main a").count() == 0
    assert page.evaluate("window.hacked") is None


def test_memory_is_shown_and_erased(page):
    say(page, "I loved Memento")
    page.get_by_role("button", name="Memory").click()
    expect(page.locator("#kept li").first).to_contain_text("Memento")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Erase everything").click()
    expect(page.locator("#welcome")).to_be_visible()
    page.reload()
    page.get_by_role("button", name="Memory").click()
    expect(page.locator("#no-memory")).to_be_visible()


def test_a_customer_is_gone_once_the_page_is_opened_without_the_token(page, url):
    page.goto("about:blank")
    page.goto(f"{url}#token={jwt.encode({'sub': 'ada', 'exp': time.time() + 600}, SECRET)}")
    say(page, "I loved Memento")
    page.reload()
    expect(page.locator(".card")).to_have_count(3)
    page.goto(url)
    expect(page.locator("#log")).to_have_attribute("aria-busy", "false")
    expect(page.locator("#welcome")).to_be_visible()


def test_the_openapi_page_needs_no_other_host(page, url):
    page.goto(f"{url}docs")
    expect(page.locator("[data-path='/v1/recommend']")).to_be_visible(timeout=20_000)

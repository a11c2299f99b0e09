import time

import jwt
import pytest
from fastapi.testclient import TestClient

import talkrec
from talkrec.server.app import create_app
from talkrec.server.settings import Settings

KEY, SECRET = "k" * 20, "s" * 40
SHOP = Settings("0.0.0.0", ("shop.example",), ("https://www.example",), KEY, SECRET, 5)
ASK = {"messages": [{"role": "user", "content": "a comedy from the 90s"}], "top": 4}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def customer(name, secret=SECRET, seconds=60):
    return bearer(jwt.encode({"sub": name, "exp": time.time() + seconds}, secret))


@pytest.fixture
def local(films_folder, database):
    with TestClient(create_app(films_folder, database), "http://localhost") as client:
        yield client


@pytest.fixture
def shop(films_folder, database):
    with TestClient(create_app(films_folder, database, SHOP), "https://shop.example") as client:
        yield client


def start(client, headers=None, **body):
    return (
        "/v1/conversations/"
        + client.post("/v1/conversations", json=body, headers=headers).json()["id"]
    )


def test_recommend_and_items(local, films):
    items = local.post("/v1/recommend", json=ASK).json()["items"]
    assert [item["id"] for item in items] == [own.id for own in films.recommend(ASK["messages"], 4)]
    assert items[0]["steps"] == ["Comedy", "genre", items[0]["title"]]
    for typed in ("the dark kn", "dark KNIGHT", "the drak knight"):
        assert local.get("/v1/items", params={"q": typed}).json()["items"][0]["id"] == "3"
    assert local.get("/v1/items/3").json()["facts"]["year"] == ["2008"]
    assert local.get("/v1/items/none").status_code == 404
    assert local.get("/healthz").json()["items"] == 320
    assert 'route="/v1/items/{id:path}",status="404"} 1.0' in local.get("/metrics").text


def test_a_conversation_from_start_to_erasure(local):
    path = start(local, user="ada")
    turn = local.post(f"{path}/messages", json={"content": "I loved Alien, no horror"}).json()
    first = turn["items"][0]
    local.post(f"{path}/feedback", json={"item": first["id"], "feedback": "dislike"})
    left = local.delete(f"{path}/understood/not:horror").json()["understood"]
    assert {(own["kind"], own["label"]) for own in left} == {
        ("liked", "Alien"),
        ("disliked", first["title"]),
    }
    assert local.get(path).json()["messages"][1]["items"] == turn["items"]
    assert local.put("/v1/memory/item:1?user=ada", json={"stance": "seen"}).status_code == 204
    memory = local.get("/v1/memory?user=ada").json()["memory"]
    assert memory[0] == {"key": "item:1", "stance": "seen", "label": "Memento"}
    assert local.delete("/v1/memory?user=ada").status_code == 204
    assert local.get(path).status_code == 404
    assert local.get("/v1/memory?user=ada").json()["memory"] == []


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "evil.example"}, 400),
        ({"Host": "localhost@evil.example"}, 400),
        ({"Origin": "https://evil.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"X-Forwarded-For": "203.0.113.9"}, 403),
        ({"Origin": "http://localhost"}, 200),
        ({"Host": "[::1]:8000"}, 200),
    ],
)
def test_by_default_only_this_machine_is_served(films_folder, tmp_path, headers, status):
    client = TestClient(create_app(films_folder, str(tmp_path / "chats.db")), "http://localhost")
    assert client.post("/v1/recommend", json=ASK, headers=headers).status_code == status


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"address": "0.0.0.0"}, "--allow-host"),
        ({"hosts": ("shop.example",)}, "TALKREC_API_KEY"),
        ({"api_key": "short"}, "at least 16"),
        ({"api_key": KEY, "origins": ("*",)}, "one site"),
    ],
)
def test_unsafe_settings_are_refused(settings, cause):
    with pytest.raises(talkrec.TalkrecError, match=cause):
        Settings(**settings)


def test_a_shop_needs_credentials(shop):
    unsigned = jwt.encode({"sub": "ada", "exp": time.time() + 60}, None, "none")
    endless = jwt.encode({"sub": "ada"}, SECRET)
    forged = [
        customer("ada", "x" * 40),
        customer("ada", seconds=-5),
        bearer(unsigned),
        bearer(endless),
        customer("ada", seconds=10**12),
    ]
    for headers in ({}, bearer("wrong"), *forged):
        assert shop.post("/v1/conversations", headers=headers).status_code == 401
    for headers, status in ((customer("ada"), 403), (bearer(KEY), 200)):
        assert shop.post("/v1/recommend", json=ASK, headers=headers).status_code == status
        assert shop.get("/metrics", headers=headers).status_code == status
    answer = shop.get("/", headers={"Origin": "https://www.example"})
    assert answer.headers["access-control-allow-origin"] == "https://www.example"


@pytest.mark.parametrize("owner", [customer("ada", seconds=9000), bearer("visitor-" + "a" * 32)])
def test_nobody_reads_or_erases_what_is_anothers(shop, owner):
    path = start(shop, owner)
    shop.post(f"{path}/messages", json={"content": "I loved Alien"}, headers=owner)
    user = shop.get(path, headers=owner).json()["user"]
    for other in (customer("bob"), bearer("visitor-" + "b" * 32)):
        for method, ending, body in (
            ("GET", "", None),
            ("DELETE", "", None),
            ("POST", "/messages", {"content": "hi"}),
            ("POST", "/feedback", {"item": "1", "feedback": "like"}),
            ("DELETE", "/understood/item:1", None),
        ):
            assert shop.request(method, path + ending, json=body, headers=other).status_code == 404
        for method, place in (("GET", "memory"), ("DELETE", "memory"), ("GET", "conversations")):
            assert (
                shop.request(method, f"/v1/{place}?user={user}", headers=other).status_code == 403
            )
        assert shop.post("/v1/conversations", json={"user": user}, headers=other).status_code == 403
        assert shop.get("/v1/memory", headers=other).json()["memory"] == []
    assert len(shop.get(path, headers=bearer(KEY)).json()["messages"]) == 2


def test_new_visitor_tokens_do_not_escape_the_rate_limit(shop):
    answers = [shop.post("/v1/conversations", headers=bearer(f"visitor-{n:032}")) for n in range(6)]
    assert [answer.status_code for answer in answers] == [201] * 5 + [429]
    assert "5 turns a minute" in answers[-1].text and int(answers[-1].headers["Retry-After"]) > 0
    assert shop.post("/v1/conversations", headers=bearer(KEY)).status_code == 201


def test_each_limit_is_named(local):
    path, long, kind = start(local), "a" * 4001, {"Content-Type": "application/json"}
    for answer, status, limit in (
        (local.post(f"{path}/messages", json={"content": long}), 422, "4000"),
        (
            local.post("/v1/reply", json={"messages": [{"role": "user", "content": long}]}),
            413,
            "4,000",
        ),
        (local.post("/v1/reply", json={"messages": ASK["messages"] * 501}), 422, "500"),
        (local.post("/v1/reply", content='{"messages": ', headers=kind), 422, "at character 13"),
        (local.post("/v1/reply", content=b" " * 1_000_001), 413, "1,000,000"),
        (local.post("/v1/reply", content=iter([b" " * 600_000] * 2)), 413, "1,000,000"),
        (local.post("/v1/reply", content=b"[" * 100_000, headers=kind), 400, "body"),
    ):
        assert answer.status_code == status and limit in answer.json()["error"]["message"]

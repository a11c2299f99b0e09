import csv

import talkrec


def test_every_path_is_in_the_data_and_starts_from_what_the_user_said(films):
    with (talkrec.SAMPLE / "catalog.csv").open(encoding="utf-8") as stream:
        facts = {
            (f"item:{row['id']}", column, value)
            for row in csv.DictReader(stream)
            for column, cell in row.items()
            for value in cell.split("|")
        }
    graph, paths = films.graph, 0
    for chat in films.read_chats(talkrec.SAMPLE / "chats.jsonl"):
        state, context = films.situation(chat)
        nodes = {m.node for turn in context.turns if turn.role == "user" for m in turn.mentions}
        for limit in state.limits.firm + state.limits.leanings:
            nodes.update(node for own in limit.conditions for node in getattr(own, "nodes", ()))
        said = set(map(graph.reference, nodes))
        for item in films.recommend(chat):
            reached = said
            for head, relation, tail in item.path:
                assert (head, relation, tail) in facts
                reached = {end for start, end in ((head, tail), (tail, head)) if start in reached}
            if item.path:
                paths += 1
                assert f"item:{item.id}" in reached
                assert item.path[-1][2] in item.reason
    assert paths > 500


def reason_for(films, request, title):
    return next(i.reason for i in films.recommend(request, 1000) if i.title == title)


def test_a_rare_link_is_preferred_to_a_common_one(films):
    reason = reason_for(films, "I loved Inception, a fine thriller", "Memento")
    assert reason == "directed by Christopher Nolan, like Inception"


def test_without_a_path_the_reason_says_what_drove_the_choice(films):
    assert reason_for(films, "something about a shark", "Jaws").startswith("its text")


def test_other_relations_and_links_between_items(folder_of, tmp_path):
    data = folder_of(
        catalog_csv="id,title,cuisine\n1,Zanzibar Grill,Thai\n2,Quillon,Thai\n3,Vespertine,\n",
        triples_csv="head,relation,tail\nitem:1,sister restaurant,item:3\n",
    )
    model = talkrec.train(data, tmp_path / "model", settings={"encoder": "none"})
    assert {item.reason for item in model.recommend("we liked Zanzibar Grill")} == {
        "cuisine: Thai, like Zanzibar Grill",
        "sister restaurant of Zanzibar Grill",
    }

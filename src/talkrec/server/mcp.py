"""Offers a model to LLM agents as MCP tools."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

from talkrec.assistant.chat import MAX_MESSAGE_LENGTH
from talkrec.assistant.dialogue import Understood
from talkrec.assistant.picker import Pick
from talkrec.errors import TalkrecError
from talkrec.server.cards import item_card, offer_card
from talkrec.server.live_model import LiveModel
from talkrec.server.shapes import Items, Offer, Offers

Request = Annotated[
    str,
    Field(
        max_length=MAX_MESSAGE_LENGTH,
        description="What the user likes, dislikes and requires, in plain English or Chinese.",
    ),
]
Top = Annotated[int, Field(ge=1, le=100)]
READS_ONLY = ToolAnnotations(read_only_hint=True, open_world_hint=False)


class Recommended(Offers):
    understood: list[Understood]
    ignored: list[str] = Field(description="What the request limits and the catalogue lacks.")


class Explanation(BaseModel):
    item: Offer
    broken_limits: list[str]


def create_server(folder: Path) -> MCPServer:
    model = LiveModel(folder)
    instructions = "Recommend only items that these tools return."
    server = MCPServer("talkrec", version=version("talkrec"), instructions=instructions)

    @server.tool(annotations=READS_ONLY)
    def recommend(request: Request, top: Top = 5) -> Recommended:
        """Real catalogue items for a request, with reasons. They meet the `understood` limits."""
        with _call(model):
            recommender = model.served.recommender
            situation = recommender.situation(request)
            [items] = recommender.recommend_for([situation], top)
            return Recommended(
                items=[offer_card(recommender, vars(item)) for item in items],
                understood=recommender.dialogue.understood(situation.state),
                ignored=situation.state.latest.unknown_columns,
            )

    @server.tool(annotations=READS_ONLY)
    def search(query: Annotated[str, Field(max_length=200)], top: Top = 5) -> Items:
        """Catalogue items by title or part of a title, with their facts."""
        with _call(model):
            served = model.served
            rows = served.search.find(query, top)
            return Items(items=[item_card(served.recommender, row) for row in rows])

    @server.tool(annotations=READS_ONLY)
    def explain(item_id: str, request: Request = "") -> Explanation:
        """An item's facts, how it connects to a request, and which of its limits it breaks."""
        with _call(model):
            recommender = model.served.recommender
            row, situation = recommender.catalog.row(item_id), recommender.situation(request)
            picks = [Pick(row, 0.0, "none")]
            [item] = recommender.picker.explain(situation, picks, recommender.language)
            wording = recommender.dialogue.wording(situation.state)
            sieve = recommender.tracker.sieve
            broken = [own for own in situation.state.limits.firm if not sieve.fitting([own])[row]]
            return Explanation(
                item=offer_card(recommender, vars(item)),
                broken_limits=list(map(wording.limit, broken)),
            )

    return server


@contextmanager
def _call(model: LiveModel) -> Iterator[None]:
    model.refresh()
    try:
        yield
    except TalkrecError as error:
        raise ToolError(str(error)) from error

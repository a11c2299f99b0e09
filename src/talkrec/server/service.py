"""What the routes share, and how they are handed it."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from talkrec.assistant.chat import Chat
from talkrec.assistant.store import Store
from talkrec.errors import NotFoundError
from talkrec.server.access import Access, Caller
from talkrec.server.live_model import LiveModel
from talkrec.server.metrics import Metrics
from talkrec.server.settings import Settings

BEARER = HTTPBearer(
    auto_error=False, description="The API key, a customer's signed token, or a visitor's token."
)


class Service:
    def __init__(self, model: LiveModel, store: Store, settings: Settings) -> None:
        self.model, self.store = model, store
        self.access = Access(settings)
        self.metrics = Metrics()

    def chat(self, conversation: str, caller: Caller) -> Chat:
        """Somebody else's conversation looks just like one that does not exist."""
        owner = self.store.owner_of(conversation)
        if caller.user not in (None, owner):
            raise NotFoundError("There is no such conversation.")
        return Chat(self.model.served.recommender, self.store, conversation, owner)


async def _service(request: Request) -> Service:
    return request.app.state.service


async def _caller(
    request: Request, credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(BEARER)]
) -> Caller:
    token = credentials.credentials if credentials else ""
    service: Service = request.app.state.service
    return service.access.identify(token, request.client.host if request.client else "")


Shared = Annotated[Service, Depends(_service)]
Who = Annotated[Caller, Depends(_caller)]

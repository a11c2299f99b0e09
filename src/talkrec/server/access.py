"""Who is calling, what is theirs, and how often they may call."""

import hashlib
import ipaddress
import math
import re
import secrets
import time
from typing import NamedTuple

import jwt
from fastapi import HTTPException
from limits import RateLimitItem, RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from talkrec.server.settings import Settings

VISITOR_TOKEN = re.compile(r"visitor-[A-Za-z0-9_-]{22,128}")
VISITOR = "visitor:"
MAX_TOKEN_SECONDS = 366 * 24 * 3600
REQUESTS_A_TURN = 10


class Caller(NamedTuple):
    user: str | None
    """None for the shop's back end, which may act for anybody."""
    bucket: str | None = None
    """What the rate limit counts by."""

    def acting_for(self, user: str | None) -> str | None:
        if self.user is not None and user not in (None, self.user):
            raise HTTPException(403, "Only the back end can act for another user.")
        return user if self.user is None else self.user

    def require_user(self, user: str | None) -> str:
        if (own := self.acting_for(user)) is None:
            raise HTTPException(422, "Name the user: ?user=ID.")
        return own

    def require_back_end(self) -> None:
        if self.user is not None:
            raise HTTPException(403, "This needs the API key.")


class Access:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._limiter = MovingWindowRateLimiter(MemoryStorage())
        self._turns = RateLimitItemPerMinute(settings.turns_a_minute)
        self._requests = RateLimitItemPerMinute(settings.turns_a_minute * REQUESTS_A_TURN)

    def identify(self, token: str, address: str) -> Caller:
        key, secret = self._settings.api_key, self._settings.token_secret
        if key and secrets.compare_digest(token.encode(errors="replace"), key.encode()):
            return Caller(None)
        if secret and token.count(".") == 2:
            user = self._customer(token, secret)
            caller = Caller(user, f"user {user}")
        elif VISITOR_TOKEN.fullmatch(token):
            # Only the hash is stored, so that the database holds no credential.
            caller = Caller(
                VISITOR + hashlib.sha256(token.encode()).hexdigest()[:32], _network(address)
            )
        elif key or token.startswith("visitor-"):
            raise _unauthorised("Send the API key, a customer token or a visitor token as Bearer.")
        else:
            return Caller(None)
        self._count(self._requests, caller, "requests")
        return caller

    def count_turn(self, caller: Caller) -> None:
        self._count(self._turns, caller, "turns")

    def _customer(self, token: str, secret: str) -> str:
        try:
            claims = jwt.decode(
                token, secret, ["HS256"], {"require": ["exp", "sub"], "verify_iat": False}
            )
        except jwt.InvalidTokenError as error:
            raise _unauthorised(f"The customer token is not valid: {error}.") from error
        if float(claims["exp"]) > time.time() + MAX_TOKEN_SECONDS:
            raise _unauthorised("A customer token's exp is in seconds, and at most a year ahead.")
        return str(claims["sub"])

    def _count(self, rate: RateLimitItem, caller: Caller, what: str) -> None:
        if caller.bucket and not self._limiter.hit(rate, what, caller.bucket):
            wait = (
                self._limiter.get_window_stats(rate, what, caller.bucket).reset_time - time.time()
            )
            headers = {"Retry-After": str(max(math.ceil(wait), 1))}
            raise HTTPException(429, f"The limit is {rate.amount} {what} a minute.", headers)


def _network(address: str) -> str:
    """Anybody can make new visitor tokens, so visitors count by address; IPv6 by its /64."""
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return address
    if isinstance(parsed, ipaddress.IPv4Address) or parsed.ipv4_mapped:
        return address
    return str(ipaddress.ip_network((parsed, 64), strict=False))


def _unauthorised(message: str) -> HTTPException:
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})

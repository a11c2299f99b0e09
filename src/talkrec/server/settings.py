"""Who may reach the service. Nothing but this machine may, unless a host is named."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from talkrec.errors import TalkrecError

LOOPBACK = ("localhost", "127.0.0.1", "::1")
MIN_KEY_LENGTH, MIN_SECRET_LENGTH = 16, 32
TURNS_A_MINUTE = 30


@dataclass(frozen=True)
class Settings:
    address: str = "127.0.0.1"
    """To listen on."""
    hosts: tuple[str, ...] = ()
    """Names for the Host header, beside those of loopback."""
    origins: tuple[str, ...] = ()
    """Other sites whose pages may call the service."""
    api_key: str | None = field(default=None, repr=False)
    token_secret: str | None = field(default=None, repr=False)
    turns_a_minute: int = TURNS_A_MINUTE

    def __post_init__(self) -> None:
        if self.address not in LOOPBACK and not self.hosts:
            raise TalkrecError(
                f"To listen on {self.address}, name the host that people will use: "
                "--allow-host shop.example."
            )
        if (self.hosts or self.origins) and not self.api_key:
            raise TalkrecError(
                "A service that others can reach needs a key for its back end. Set TALKREC_API_KEY."
            )
        for name, value, least in (
            ("TALKREC_API_KEY", self.api_key, MIN_KEY_LENGTH),
            ("TALKREC_TOKEN_SECRET", self.token_secret, MIN_SECRET_LENGTH),
        ):
            if value and len(value) < least:
                raise TalkrecError(f"{name} must have at least {least} characters.")
        for host in self.hosts:
            if "*" in host or "/" in host or not host_name(host):
                raise TalkrecError(
                    f'--allow-host takes one name, such as shop.example, not "{host}".'
                )
        for origin in self.origins:
            scheme, _, place = origin.partition("://")
            if (
                scheme not in ("http", "https")
                or "*" in place
                or "/" in place
                or not host_name(place)
            ):
                raise TalkrecError(
                    f'--allow-origin takes one site, such as https://shop.example, not "{origin}".'
                )
        if self.turns_a_minute < 1:
            raise TalkrecError("--rate must be at least 1.")


def host_name(header: str) -> str | None:
    """Without its port, and in lower case."""
    try:
        parts = urlsplit(f"//{header}")
    except ValueError:
        return None
    return parts.hostname if parts.netloc == header and "@" not in header else None

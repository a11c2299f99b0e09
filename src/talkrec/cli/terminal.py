"""The chat in a terminal."""

import contextlib
import re
import sys
from collections.abc import Iterable, Iterator

from talkrec.assistant.chat import Chat
from talkrec.assistant.dialogue import Reply
from talkrec.errors import TalkrecError

HELP = """\
/understood       the limits, likes and dislikes of this conversation
/withdraw KEY     take one of them back
/memory           what is remembered of you
/set KEY STANCE   correct it: liked, disliked or seen
/forget KEY       erase one thing
/erase            erase your memory and all your conversations, and leave
/quit"""
# A catalogue's text must not be able to steer the terminal.
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def converse(chat: Chat, lines: Iterable[str]) -> None:
    for line in filter(None, map(str.strip, lines)):
        if line in ("/quit", "/exit"):
            return
        try:
            if line == "/erase":
                chat.memory.erase()
                print("Erased.")
                return
            answer = _command(chat, line) if line.startswith("/") else shown(chat.say(line))
            print(CONTROL.sub("", answer), end="\n\n", flush=True)
        except TalkrecError as error:
            print(error, file=sys.stderr)


def shown(reply: Reply) -> str:
    """Its text, and under it the facts that it used."""
    facts = (f"  [{' | '.join(fact)}]" for fact in reply.facts)
    return CONTROL.sub("", "\n".join([reply.text, *facts]))


def typed_lines() -> Iterator[str]:
    if not sys.stdin.isatty():
        yield from sys.stdin
        return
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401  (importing it gives input() line editing)
    print("Say what you are looking for. /help lists the commands.", file=sys.stderr)
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        while True:
            yield input("> ")


def scripted(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        print(f"> {line}")
        yield line


def _command(chat: Chat, line: str) -> str:
    name, _, key = line.partition(" ")
    match name:
        case "/understood":
            return _listed((own.kind, own.label, own.key) for own in chat.understood)
        case "/memory":
            return _listed((own.stance, own.label, own.key) for own in chat.memory.list())
        case "/withdraw":
            chat.withdraw(key.strip())
        case "/forget":
            chat.memory.forget(key.strip())
        case "/set":
            key, _, stance = key.strip().rpartition(" ")
            chat.memory.set(key.strip(), stance)
        case _:
            return HELP
    return "Done."


def _listed(rows: Iterable[tuple[str, str, str]]) -> str:
    return "\n".join(f"{kind:<10}{label}  [{key}]" for kind, label, key in rows) or "Nothing yet."

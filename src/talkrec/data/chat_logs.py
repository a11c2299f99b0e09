"""Reads a chat log: one conversation a JSON line, or one message a CSV row."""

import re
from pathlib import Path

from pydantic import ValidationError

from talkrec.data.chat_records import CHAT_RECORD, ChatRecord, RecordReader
from talkrec.data.conversation import Conversation
from talkrec.data.files import read_text
from talkrec.data.table import read_table
from talkrec.data.values import read_times
from talkrec.errors import Problems, TalkrecError, describe_invalid, file_error

CONVERSATION_COLUMNS = (
    *("conversation", "conversation_id", "chat", "chat_id", "session", "session_id"),
    *("dialog_id", "dialogue_id", "thread_id", "id"),
)
ROLE_COLUMNS = ("role", "speaker", "sender", "from", "author")
CONTENT_COLUMNS = ("content", "text", "message", "utterance", "body")
USER_COLUMNS = ("user", "user_id", "customer", "customer_id")
TIME_COLUMNS = ("time", "timestamp", "date", "datetime", "created_at", "sent_at")


def read_chats(path: Path, reader: RecordReader) -> list[Conversation]:
    """The conversations in file order. One without an id gets its line number."""
    problems = Problems(path)
    read_records = _csv_records if path.suffix.lower() == ".csv" else _json_records
    records = read_records(path, reader, problems)
    cells = [(record.get("time") or "").strip() for record in records.values()]
    times = read_times(cells, list(records), problems, reader.settings.day_first)
    conversations = []
    for (line, record), time in zip(records.items(), times, strict=True):
        try:
            conversations.append(reader.conversation(record, str(line), time))
        except TalkrecError as error:
            problems.add(line, str(error))
    problems.raise_if_any()
    return _latest_copies(conversations)


def _latest_copies(conversations: list[Conversation]) -> list[Conversation]:
    """A log that was exported twice repeats a conversation, and may carry it on."""
    kept: dict[int, Conversation] = {}
    places: dict[str, int] = {}
    for place, chat in enumerate(conversations):
        if earlier := kept.get(places.get(chat.id, -1)):
            before, now = (
                [(m.role, m.content) for m in own.messages if m.content] for own in (earlier, chat)
            )
            if now[: len(before)] == before:
                del kept[places[chat.id]]
        kept[place], places[chat.id] = chat, place
    return list(kept.values())


def _json_records(path: Path, reader: RecordReader, problems: Problems) -> dict[int, ChatRecord]:
    records: dict[int, ChatRecord] = {}
    for line, text in enumerate(read_text(path).split("\n"), start=1):
        text = text.strip("\ufeff \t")
        if not text or text.startswith(("```", "//", "#")):
            continue
        if not records and not problems.found and (text.startswith("[") or text == "{"):
            problem = "this is one JSON document. Write each conversation as one object a line."
            raise file_error(path, [(line, problem)])
        try:
            records[line] = CHAT_RECORD.validate_json(text)
        except ValidationError as error:
            fault = re.sub(r"at line 1 column", "at column", describe_invalid(error)[0])
            shape = '{"messages": [{"role": "user", "content": "..."}]}'
            problems.add(line, f"{fault} Each line should look like {shape}.")
    return records


def _csv_records(path: Path, reader: RecordReader, problems: Problems) -> dict[int, ChatRecord]:
    table = read_table(path, {*CONVERSATION_COLUMNS, *ROLE_COLUMNS, *CONTENT_COLUMNS})
    ids, roles, contents = map(table.require, (CONVERSATION_COLUMNS, ROLE_COLUMNS, CONTENT_COLUMNS))
    if table.find(CONVERSATION_COLUMNS) == "id" and len(set(ids)) == len(ids) > 1:
        raise table.missing("conversation", 'Add it: "id" differs on every row.')
    users = table.optional(USER_COLUMNS)
    times = read_times(
        table.optional(TIME_COLUMNS), table.lines, problems, reader.settings.day_first
    )
    rows_of: dict[str, list[int]] = {}
    conversation_id = ""
    for row, line in enumerate(table.lines):
        # A spreadsheet often gives the id only on a conversation's first row.
        conversation_id = ids[row] or conversation_id
        try:
            if not conversation_id:
                raise TalkrecError("the conversation id is empty. Fill it in.")
            if reader.message({"role": roles[row], "content": contents[row]}):
                rows_of.setdefault(conversation_id, []).append(row)
        except TalkrecError as error:
            problems.add(line, str(error))

    records: dict[int, ChatRecord] = {}
    for conversation_id, rows in rows_of.items():
        line = table.lines[rows[0]]
        timed = {row: time for row in rows if (time := times[row]) is not None}
        if len(timed) == len(rows):
            rows.sort(key=timed.__getitem__)
        own_rows = [row for row in rows if reader.roles_seen[roles[row]] == "user"]
        records[line] = {
            "id": conversation_id,
            "user": next(filter(None, (users[row] for row in own_rows)), None),
            "time": f"{min(timed.values()):f}" if timed else None,
            "messages": [{"role": roles[row], "content": contents[row]} for row in rows],
        }
    return records

"""The tables as they are now. Each change needs a file in `migrations/versions`."""

from sqlalchemy import Column, Double, ForeignKey, Integer, MetaData, String, Table, Text

DATABASE_FORMAT = "1"
VERSION_TABLE = "talkrec_version"

metadata = MetaData()

conversations = Table(
    "talkrec_conversations",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("owner", Text, index=True),
    Column("started", Double, nullable=False),
)

entries = Table(
    "talkrec_entries",
    metadata,
    Column("conversation", ForeignKey(conversations.c.id, ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    # JSON: a message as in chats.jsonl, or {"withdrawn": key}.
    Column("record", Text, nullable=False),
    # JSON: the items and options of a reply, which are read only to show it again.
    Column("shown", Text),
)

memories = Table(
    "talkrec_memories",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("stance", String(16), nullable=False),
    Column("conversation", ForeignKey(conversations.c.id, ondelete="CASCADE"), index=True),
    Column("time", Double, nullable=False),
)

"""Conversations, their entries, and what is remembered of users."""

from alembic import op
from sqlalchemy import Column, Double, ForeignKey, Integer, String, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    def conversation() -> ForeignKey:
        return ForeignKey("talkrec_conversations.id", ondelete="CASCADE")

    op.create_table(
        "talkrec_conversations",
        Column("id", String(32), primary_key=True),
        Column("owner", Text, index=True),
        Column("started", Double, nullable=False),
    )
    op.create_table(
        "talkrec_entries",
        Column("conversation", String(32), conversation(), primary_key=True),
        Column("position", Integer, primary_key=True),
        Column("record", Text, nullable=False),
        Column("shown", Text),
    )
    op.create_table(
        "talkrec_memories",
        Column("owner", Text, primary_key=True),
        Column("key", Text, primary_key=True),
        Column("stance", String(16), nullable=False),
        Column("conversation", String(32), conversation(), index=True),
        Column("time", Double, nullable=False),
    )

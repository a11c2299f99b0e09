"""Alembic runs this with the connection that `database.open_database` holds."""

from alembic import context

from talkrec.assistant.store.schema import VERSION_TABLE

context.configure(context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()

"""Alembic's entry point, which runs the migrations inside the transaction that `Database` opened."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()

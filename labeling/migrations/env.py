"""Alembic's entry point. `Database` runs it inside a transaction whenever a project is opened."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()

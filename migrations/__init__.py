"""Alembic migrations, installed as the package `linc_migrations`."""

"""Tables and queries, for SQLite and Postgres. Every call blocks."""

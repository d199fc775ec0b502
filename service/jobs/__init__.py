"""Long work that survives restarts, on DBOS."""

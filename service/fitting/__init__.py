"""From a snapshot of the record to a version."""

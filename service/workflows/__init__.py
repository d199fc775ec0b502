"""What the service does. No HTTP and no SQL."""

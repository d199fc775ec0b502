"""Which row a person labels next, and what they answer."""

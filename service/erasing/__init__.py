"""Erasing a text from every place in which the service holds it."""

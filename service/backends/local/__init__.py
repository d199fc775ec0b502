"""Models run inside the service. The only package that imports torch."""

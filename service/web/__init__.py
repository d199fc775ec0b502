"""The HTML pages: the workbench, the API reference, and a version's report."""

"""A pool of unlabelled rows: filling it, listing it, labelling all of it and counting it."""

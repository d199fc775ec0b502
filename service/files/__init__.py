"""Users' files: reading them as people save them, and writing them back with their labels."""

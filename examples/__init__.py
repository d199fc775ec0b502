"""Sample files, installed as the package `linc_examples`."""

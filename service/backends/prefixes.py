"""The words that some embedders were trained to find before every text."""

import re

# From their model cards. A server does not add these, and E5 has no file that gives its own.
FAMILY_PREFIXES = {
    r"\be5-(small|base|large)(?!.*instruct)": "query: ",
    r"\bnomic-embed-text": "classification: ",
    r"\bembeddinggemma": "task: classification | query: ",
}


def family_prefix(name: str) -> str:
    for family, prefix in FAMILY_PREFIXES.items():
        if re.search(family, name, re.IGNORECASE):
            return prefix
    return ""

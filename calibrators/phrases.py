"""The phrases that tell a group of texts from the rest of the pile."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from linc.inference.features import plain_text

# Thai, Japanese and Chinese have no spaces, so each of their characters counts as a word.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+(?:['\u2019.]\w+)*")
MOST_WORDS = 3
FEWEST_TEXTS = 2
# How many times as common as in the pile. It keeps out the little words of any language.
CLEAR_LIFT = 3
BONUS_FOR_A_FURTHER_WORD = 0.3

Phrase = tuple[str, ...]


def telling_phrases(groups: Sequence[Sequence[str]], count: int) -> list[list[str]]:
    """Return up to `count` phrases for each group of texts, the most telling first.

    A phrase's score is its term in the Kullback-Leibler divergence of the group from the pile,
    so it must be both common in the group and rare outside it.
    """
    spellings: dict[Phrase, str] = {}
    counts_by_group = [_texts_by_phrase(texts, spellings) for texts in groups]
    in_pile: Counter[Phrase] = Counter()
    for counts in counts_by_group:
        in_pile.update(counts)
    pile_size = sum(map(len, groups))

    found = []
    for texts, counts in zip(groups, counts_by_group, strict=True):
        scores, clear_scores = {}, {}
        for phrase, in_group in counts.items():
            share = in_group / len(texts)
            lift = share / (in_pile[phrase] / pile_size)
            if in_group >= FEWEST_TEXTS and lift > 1:
                bonus = BONUS_FOR_A_FURTHER_WORD * (len(phrase) - 1)
                scores[phrase] = share * math.log(lift) * (1 + bonus)
                if lift >= CLEAR_LIFT:
                    clear_scores[phrase] = scores[phrase]
        # In a pile of two topics, no phrase is three times as common in one of them.
        best = _best_without_overlap(clear_scores or scores, count)
        found.append([spellings[phrase] for phrase in best])
    return found


def _texts_by_phrase(texts: Sequence[str], spellings: dict[Phrase, str]) -> Counter[Phrase]:
    """Count the texts that have each phrase. Note in `spellings` how each was first written."""
    counts: Counter[Phrase] = Counter()
    for text in texts:
        plain = plain_text(text)
        matches = list(WORD.finditer(plain))
        words = [match[0] for match in matches]
        own = {}
        for start in range(len(words)):
            for end in range(start + 1, min(start + MOST_WORDS, len(words)) + 1):
                spelling = plain[matches[start].start() : matches[end - 1].end()]
                own[tuple(words[start:end])] = spelling
        counts.update(own.keys())
        for phrase, spelling in own.items():
            spellings.setdefault(phrase, spelling)
    return counts


def _best_without_overlap(scores: dict[Phrase, float], count: int) -> list[Phrase]:
    """No word is in two of them."""
    best: list[Phrase] = []
    used: set[str] = set()
    for phrase in sorted(scores, key=lambda phrase: (-scores[phrase], phrase)):
        if len(best) < count and used.isdisjoint(phrase):
            best.append(phrase)
            used.update(phrase)
    return best

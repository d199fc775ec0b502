"""The part of a long row that is read.

Asking a server to tokenise every row would double the calls, and some servers cannot. So a text is
counted in pieces that are about a token each, and the count is scaled to the model once.
"""

import re
from collections.abc import Mapping

from pydantic import BaseModel

LONGEST_PIECE = 9
PIECE = re.compile(r" ?[A-Za-z]{1,8}| ?\S|\s{1,4}")
GAP = " ... "
# Never cut, however many such fields a row has: half a number or a date would mislead.
SHORT_FIELD = 16

Fields = dict[str, str]


def count_pieces(text: str) -> int:
    return len(PIECE.findall(text))


class Excerpts(BaseModel, frozen=True):
    pieces: int  # for all of a row's fields together
    tail_share: float  # the rest comes from the beginning

    def of(self, fields: Mapping[str, str]) -> Fields:
        """Cut a row to the budget. Short fields stay whole, and long ones share the rest evenly."""
        if sum(map(len, fields.values())) <= self.pieces:
            return dict(fields)
        # Never look further than the budget could reach, so that a huge field costs no more.
        reach = LONGEST_PIECE * (self.pieces + 1)
        lengths = {name: count_pieces(text[:reach]) for name, text in fields.items()}
        least_share = min(SHORT_FIELD, self.pieces // 4)
        excerpts = dict(fields)
        pieces_left = self.pieces
        shortest_first = sorted(lengths, key=lambda name: lengths[name])
        for done, name in enumerate(shortest_first):
            even_share = pieces_left // (len(lengths) - done)
            share = min(lengths[name], max(even_share, least_share))
            if share < lengths[name]:
                excerpts[name] = self._cut(fields[name], share)
            pieces_left -= share
        return excerpts

    def _cut(self, text: str, pieces: int) -> str:
        """Keep `pieces` pieces from the two ends of a text, with a gap between them."""
        tail_pieces = int(pieces * self.tail_share)
        head_pieces = pieces - tail_pieces
        head = "".join(PIECE.findall(text[: LONGEST_PIECE * head_pieces])[:head_pieces])
        if not tail_pieces:
            return head
        tail = "".join(PIECE.findall(text[-LONGEST_PIECE * tail_pieces :])[-tail_pieces:])
        return head + GAP + tail.lstrip()

"""Lays rows' own tokens end to end, as trees: neighbours that open alike share that opening."""

from collections.abc import Sequence
from dataclasses import dataclass

TokenIds = tuple[int, ...]

# A block ends at the first row past these sizes. Attention within it costs the square of its size.
TOKENS_PER_BLOCK = 24
TOKENS_PER_SHARING_BLOCK = 96
AFTER_PREFIX = -1


@dataclass(frozen=True)
class Row:
    """A prompt, and the continuations after which the next token is wanted; `()` is the prompt."""

    ids: TokenIds
    shared: int  # leading tokens that the prefix has too
    branches: Sequence[TokenIds] = ((),)

    @property
    def cost(self) -> int:
        return len(self.ids) - self.shared + len(self.branches) - 1


class Layout:
    """No token sees one in another block."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.ids: list[int] = []
        self.positions: list[int] = []  # in a prompt of its own
        self.parents: list[int] = []
        self.shared: list[int] = []
        self.answers: list[int] = []  # the last token of each branch of each row
        self._block_starts = [0]
        self._in_block: dict[tuple[int, int, int], int] = {}
        for row in rows:
            self._add(row)

    @property
    def blocks(self) -> list[slice]:
        return list(map(slice, self._block_starts, [*self._block_starts[1:], len(self.ids)]))

    def _add(self, row: Row) -> None:
        own = row.ids[row.shared :]
        opens_alike = (AFTER_PREFIX, row.shared, own[0]) in self._in_block
        if len(self._in_block) >= (TOKENS_PER_SHARING_BLOCK if opens_alike else TOKENS_PER_BLOCK):
            self._block_starts.append(len(self.ids))
            self._in_block.clear()
        end = self._place(own, AFTER_PREFIX, row.shared)
        self.answers += [self._place(branch, end, len(row.ids)) for branch in row.branches]
        self.shared += [row.shared] * (len(self.ids) - len(self.shared))

    def _place(self, tokens: TokenIds, parent: int, first_position: int) -> int:
        """Hangs the tokens under `parent`, and returns where the last one lies."""
        for position, token in enumerate(tokens, first_position):
            index = self._in_block.setdefault((parent, position, token), len(self.ids))
            if index == len(self.ids):
                self.ids.append(token)
                self.positions.append(position)
                self.parents.append(parent)
            parent = index
        return parent

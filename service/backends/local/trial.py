"""A start-up trial: do the fast ways of reading a model give its plain logits?"""

from typing import Any

import torch

from service.backends.local.layers import SelectableHead
from service.backends.local.layout import Row
from service.backends.local.packing import packed_logits, plain_logits, prefix_states

# Real words, since rounding errors grow several times larger on tokens that make no sense.
TEXT = (
    "Text: The parcel came a day early, and I would like to thank the driver who brought it to my "
    "door in the rain on Monday. Why was I charged twice for it, and when will I be paid back?"
)
# As shares of the largest logit. Other layers round in other places, which 16 bits show.
FLOAT32_TOLERANCE = 1e-4
HALF_TOLERANCE = 0.05
SPED_UP_HALF_TOLERANCE = 0.1


class Trial:
    @torch.inference_mode()
    def __init__(self, model: Any, tokenizer: Any) -> None:
        """Record the plain logits of some rows. `model` must still be as transformers made it."""
        ids = tuple(tokenizer(TEXT).input_ids)
        self._prefix, self._selected = ids[:4], ids[4:7]
        branches = [(), ids[29:30], ids[30:31]]
        self._rows = [Row(ids[:24], 4), Row(ids[:2] + ids[27:29], 2, branches)]
        self._other_neighbour = Row(self._prefix + ids[10:30], 4)
        self._expected = plain_logits(model, self._rows)

    @torch.inference_mode()
    def passes(self, model: Any, *, sped_up: bool = False) -> bool:
        """Test whether packed rows and a cached prefix give the recorded logits.

        Some architectures fail: recurrent layers ignore our mask, and position biases our
        positions.
        """
        rows = self._rows
        expected = self._expected
        head = model.get_output_embeddings()
        try:
            states = prefix_states(model, self._prefix)
            packed = packed_logits(model, states, rows)
            # Rounding hides small faults, but no change in a neighbour may show at all.
            beside_other = packed_logits(model, states, [self._other_neighbour, rows[1]])
            errors = [packed - expected, 10 * (packed[1:] - beside_other[1:])]
            if sped_up:  # prompts too long to pack take this way
                errors.append(plain_logits(model, rows[:1]) - expected[:1])
            if isinstance(head, SelectableHead):
                head.selected = torch.tensor(self._selected, device=model.device)
                errors.append(packed_logits(model, states, rows) - expected[:, head.selected])
        except Exception:  # each architecture refuses in its own way
            return False
        half_tolerance = SPED_UP_HALF_TOLERANCE if sped_up else HALF_TOLERANCE
        tolerance = FLOAT32_TOLERANCE if model.dtype == torch.float32 else half_tolerance
        return all(error.abs().max() <= tolerance * expected.abs().max() for error in errors)

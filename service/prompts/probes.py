"""Which tokens to read at the answer position. No label of any row is used to choose them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from service.backends.protocol import Backend, ModelInfo, Token, Tokens

# On Banking77, 128 lost half a point, and 1,024 gained less than that.
MAX_PROBES = 512

# Tops up the list where a server shows so few likely tokens that they do not fill it.
ORDINARY_WORDS = (
    " time person year way day thing world life hand part child eye place work week case point"
    " company number group problem fact money story book job word business side kind head house"
    " service friend power hour game line end member law car city name team minute idea body"
    " question school country water music food health art war history film science market price"
    " travel animal plant sport news family order account payment help change reason result good"
    " bad new old great small large high low right wrong true false yes no maybe never always"
    " happy sad angry funny boring strong weak easy hard early late who what where when why how"
    " make take give find tell ask need feel buy pay send stop open lose win love hate because"
)


async def choose_probes(
    backend: Backend,
    model: ModelInfo,
    label_tokens: Sequence[Tokens],
    likely: Sequence[Mapping[Token, float]],
) -> list[Token]:
    """Choose the probes: the labels' first tokens, some of their later ones, then the likeliest.

    `likely` has the likeliest tokens of some rows, with their log-probabilities. Without it, only
    the first tokens are read.
    """
    budget = min(MAX_PROBES, model.max_tokens_per_pass)
    first_tokens = _distinct(path[0] for path in label_tokens)
    if not likely:
        return first_tokens[:budget]
    later_tokens = [token for path in label_tokens for token in path[1:]]
    room_for_labels = max(len(first_tokens), budget // 2)
    of_labels = _distinct(first_tokens + later_tokens)[:room_for_labels]

    total_probability: defaultdict[Token, float] = defaultdict(float)
    for row in likely:
        for token, log_probability in row.items():
            total_probability[token] += math.exp(log_probability)
    likeliest = sorted(total_probability, key=lambda token: -total_probability[token])

    probes = _distinct(of_labels + likeliest)
    if model.exact and len(probes) < budget:
        (ordinary,) = await backend.tokenize(model.name, "", [ORDINARY_WORDS])
        probes = _distinct([*probes, *ordinary])
    return probes[:budget]


def _distinct(tokens: Iterable[Token]) -> list[Token]:
    return list(dict.fromkeys(tokens))

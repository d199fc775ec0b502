"""Which tokens to read at the answer position. No label of any row is used to choose them."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from service.backends.protocol import Backend, ModelInfo, Token, Tokens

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
    """The labels' first tokens, some of their later ones, then the likeliest over `likely`."""
    first = list(dict.fromkeys(path[0] for path in label_tokens))
    budget = min(MAX_PROBES, model.max_tokens_per_pass)
    if not likely:
        return first[:budget]
    of_labels = list(dict.fromkeys([*first, *(token for path in label_tokens for token in path)]))
    mass: defaultdict[Token, float] = defaultdict(float)
    for row in likely:
        for token, log_probability in row.items():
            mass[token] += math.exp(log_probability)
    probes = dict.fromkeys(
        [*of_labels[: max(len(first), budget // 2)], *sorted(mass, key=lambda t: -mass[t])]
    )
    if model.exact and len(probes) < budget:
        (ordinary,) = await backend.tokenize(model.name, "", [ORDINARY_WORDS])
        probes |= dict.fromkeys(ordinary)
    return list(probes)[:budget]

"""Checks the embedded backend on a GPU against plain transformers: equal numbers, and speed.

The model has random weights, so nothing is downloaded. Without a GPU it runs on the CPU.
"""

import asyncio
import random
import re
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
import torch
import typer
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedTokenizerFast

from benchmarks.harness import print_table, seconds
from linc.inference.arrays import Floats
from service.backends.local import trial
from service.backends.local.backend import LocalBackend
from service.backends.local.layers import has_fast_bfloat16
from service.backends.protocol import Prompts, Wanted

HEAD_WIDTH = 64
PREFIX_WORDS, FEWEST_ROW_WORDS, MOST_ROW_WORDS = 200, 5, 40
PROBES = tuple(range(512))
PLAIN_BATCH_ROWS = 16
TURNS = 3
FLOAT32_TOLERANCE = 1e-3
# In 16 bits, as a multiple of the error that plain transformers has in the same type.
MOST_ERROR_OVER_PLAIN = 2


@dataclass(frozen=True)
class Comparison:
    error: float  # the largest, in a log-probability, from plain transformers in float32
    plain_error: float  # likewise, of plain transformers in the backend's own type
    rows_a_second: float
    plain_rows_a_second: float

    @property
    def agrees(self) -> bool:
        return self.error <= max(FLOAT32_TOLERANCE, MOST_ERROR_OVER_PLAIN * self.plain_error)


def save_random_model(folder: str, layers: int, width: int, words: int) -> Any:
    """Save a Llama with a tokenizer of whole words, and return the tokenizer."""
    in_trial = re.findall(r"\w+|[^\w\s]", trial.TEXT)
    known = dict.fromkeys(["<pad>", *in_trial, *(f"w{number}" for number in range(words))])
    splitter = Tokenizer(models.WordLevel({word: i for i, word in enumerate(known)}, "<pad>"))
    splitter.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=splitter, pad_token="<pad>")
    tokenizer.save_pretrained(folder)
    heads = width // HEAD_WIDTH
    config = LlamaConfig(
        vocab_size=len(known),
        hidden_size=width,
        intermediate_size=8 * width // 3,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        num_key_value_heads=heads // 3 if heads % 3 == 0 else heads,
        initializer_range=width**-0.5,  # else attention is even, and a wrong position hardly shows
        tie_word_embeddings=True,
    )
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return tokenizer


def random_prompts(rows: int, words: int) -> Prompts:
    chance = random.Random(0)

    def text(length: int) -> str:
        return "".join(f" w{chance.randrange(words)}" for _ in range(length))

    lengths = [chance.randint(FEWEST_ROW_WORDS, MOST_ROW_WORDS) for _ in range(rows)]
    return Prompts(text(PREFIX_WORDS), [text(length) for length in lengths])


@torch.inference_mode()
def read_plainly(model: Any, tokenizer: Any, prompts: Prompts) -> Floats:
    """(rows, probes): log-probabilities from padded batches of whole prompts."""
    texts = [prompts.prefix + query for query in prompts.queries]
    parts = []
    for start in range(0, len(texts), PLAIN_BATCH_ROWS):
        batch = tokenizer(texts[start : start + PLAIN_BATCH_ROWS], padding=True)
        ids = torch.tensor(batch.input_ids, device=model.device)
        mask = torch.tensor(batch.attention_mask, device=model.device)
        hidden = model.base_model(input_ids=ids, attention_mask=mask).last_hidden_state
        last = hidden[torch.arange(len(ids)), mask.sum(dim=1) - 1]
        parts.append(model.lm_head(last).float().log_softmax(dim=1)[:, PROBES].cpu())
    return torch.cat(parts).numpy()


def compare(folder: str, tokenizer: Any, prompts: Prompts, device: str, dtype: str) -> Comparison:
    def plain_model(kind: str) -> Any:
        return AutoModelForCausalLM.from_pretrained(folder, dtype=kind).to(device)

    exact = read_plainly(plain_model("float32"), tokenizer, prompts)
    plain = plain_model(dtype)
    backend = LocalBackend(folder, device=device, dtype=dtype, cached_prefixes=1)

    def read(normalised: bool = True) -> Floats:
        reading = backend.read(folder, prompts, [Wanted(PROBES)], normalised=normalised)
        return asyncio.run(reading).log_probabilities

    # Readings that are not normalised take another way, and each row may be off by a constant.
    shifted = read(normalised=False) - exact
    errors = [read() - exact, shifted - shifted.mean(axis=1, keepdims=True)]
    plain_errors = read_plainly(plain, tokenizer, prompts) - exact
    # Both end by copying to the CPU, so the times include all of a GPU's work.
    turns = [
        (seconds(read), seconds(lambda: read_plainly(plain, tokenizer, prompts)))
        for _ in range(TURNS)
    ]
    ours, theirs = len(prompts.queries) / np.median(turns, axis=0)
    return Comparison(np.abs(errors).max(), np.abs(plain_errors).max(), ours, theirs)


def main(
    device: Annotated[str, typer.Option(help="By default the GPU, if there is one.")] = "",
    rows: int = 256,
    layers: int = 32,
    width: int = 960,
    words: int = 49_000,
) -> None:
    """The model's size is the default model's, unless given. It exits with 1 if numbers differ."""
    device = device or str(torch.accelerator.current_accelerator(check_available=True) or "cpu")
    dtypes = ["float32", "bfloat16"] if has_fast_bfloat16(torch.device(device)) else ["float32"]
    prompts = random_prompts(rows, words)
    with TemporaryDirectory() as folder:
        tokenizer = save_random_model(folder, layers, width, words)
        found = {dtype: compare(folder, tokenizer, prompts, device, dtype) for dtype in dtypes}
    table = [
        [
            f"{device}, {dtype}",
            f"{each.error:.1e}",
            f"{each.plain_error:.1e}",
            "yes" if each.agrees else "no",
            each.rows_a_second,
            each.rows_a_second / each.plain_rows_a_second,
        ]
        for dtype, each in found.items()
    ]
    titles = ["", "largest error", "plain's own", "agrees", "rows a second", "times plain's"]
    print_table(titles, table)
    raise typer.Exit(0 if all(each.agrees for each in found.values()) else 1)


if __name__ == "__main__":
    typer.run(main)

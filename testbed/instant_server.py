"""A stand-in for vLLM that answers at once, for measuring and breaking the gateway alone.

Its replies have the shape of vLLM's. Its "model" gives each word a fixed random vote on each token.
`POST /fault {"mode": ...}` makes it slow, or answer garbage `after` some good replies.
"""

import asyncio
import re
import zlib
from functools import lru_cache
from typing import Any

import numpy as np
import typer
import uvicorn
from pydantic_core import from_json, to_json
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

VOCABULARY, EMBEDDED = 256, 32
WORD = re.compile(r"\s?\w+|\W")
fault: dict[str, Any] = {}


def tokenize(text: str) -> list[int]:
    return [zlib.crc32(word.encode()) % VOCABULARY for word in WORD.findall(text)]


@lru_cache(maxsize=4)
def votes(seed: int) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal((VOCABULARY, VOCABULARY))


def choice(index: int, prompt: str | list[int], body: dict[str, Any]) -> dict[str, Any]:
    read = tokenize(prompt.rpartition("\n\n")[2]) if isinstance(prompt, str) else prompt
    wanted = body.get("logprob_token_ids")
    logits = votes(fault.get("weights", 0))[read].sum(axis=0) / 3
    values = logits - np.log(np.exp(logits).sum())
    tokens = [int(values.argmax()), *(wanted or np.argsort(-values)[:20].tolist())]
    shown = dict(
        zip([f"token_id:{token}" for token in tokens], values[tokens].tolist(), strict=True)
    )
    if fault.get("mode") == "garbage" and fault["after"] < 0:
        shown = dict.fromkeys(shown, -9999.0)
    ids = {"prompt_token_ids": read} if body.get("return_token_ids") else {}
    return {"index": index, "text": "x", "logprobs": {"top_logprobs": [shown]}, **ids}


async def answer(request: Request) -> Response:
    path = request.url.path
    body = from_json(await request.body() or b"{}")
    reply: Any = {}
    if path == "/fault":
        fault.clear()
        fault.update(body)
    elif path == "/v1/models":
        reply = {"data": [{"id": fault.get("name", "instant"), "max_model_len": 4096}]}
    elif path == "/tokenize":
        reply = {"tokens": tokenize(body["prompt"])}
    elif path == "/v1/embeddings":
        vectors = (votes(1)[tokenize(text), :EMBEDDED].sum(axis=0) for text in body["input"])
        reply = {"data": [{"index": i, "embedding": v.tolist()} for i, v in enumerate(vectors)]}
    elif path == "/v1/completions":
        fault["after"] = fault.get("after", 0) - 1
        prompts = body["prompt"]
        if fault.get("mode") == "slow" and fault.get("only", "") in str(prompts):
            await asyncio.sleep(fault["seconds"])
        choices = [choice(index, prompt, body) for index, prompt in enumerate(prompts)]
        reply = {"choices": choices, "usage": {"prompt_tokens": sum(map(len, prompts)) // 4}}
    return Response(to_json(reply), media_type="application/json")


def main(port: int) -> None:
    app = Starlette(routes=[Route("/{path:path}", answer, methods=["GET", "POST"])])
    uvicorn.run(app, host="127.0.0.1", port=port, log_level="error")


if __name__ == "__main__":
    typer.run(main)

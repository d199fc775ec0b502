"""The least that any gateway could do: a FastAPI route that makes one httpx call."""

import httpx
import typer
import uvicorn
from fastapi import FastAPI


def main(backend_url: str, port: int) -> None:
    app, client = FastAPI(), httpx.AsyncClient(base_url=backend_url)

    @app.get("/health")
    async def health() -> None:
        pass

    @app.post("/predict")
    async def predict() -> None:
        await client.post("/v1/completions", json={"prompt": ["where is my parcel"]})

    uvicorn.run(app, host="127.0.0.1", port=port, log_level="error")


if __name__ == "__main__":
    typer.run(main)

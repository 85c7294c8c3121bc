# /// script
# requires-python = ">=3.11,<3.12"
# dependencies = ["rectools[lightfm]", "fastapi>=0.173", "uvicorn[standard]>=1.0"]
# ///
"""The peer for serve_load.py: RecTools' LightFM behind FastAPI and uvicorn, as `firstbite serve` is.

    uv run benchmarks/lightfm_server.py ORDERS PORT WORKERS

It applies no rule, keeps no metric and follows no store, and it ranks on the event loop, which is its fastest way.
"""

import os
import sys
from pathlib import Path

import pandas as pd
import uvicorn
from fastapi import FastAPI, Response
from lightfm import LightFM
from pydantic import BaseModel
from pydantic_core import to_json
from rectools.dataset import Dataset
from rectools.models import LightFMWrapperModel


class Request(BaseModel):
    request_id: str
    user_id: str


def read_dataset(orders: str) -> Dataset:
    return Dataset.construct(pd.read_csv(orders, dtype=str).assign(weight=1, datetime=pd.Timestamp(0)))


def create_app() -> FastAPI:
    orders = os.environ["ORDERS"]
    dataset, model = read_dataset(orders), LightFMWrapperModel.load(f"{orders}.model")
    app = FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False})

    @app.post("/v1/feed")
    async def feed(request: Request, top: int = 10) -> Response:
        best = model.recommend([request.user_id], dataset, k=top, filter_viewed=False)
        items = [{"restaurant_id": item, "score": score} for item, score in zip(best.item_id, best.score, strict=True)]
        return Response(to_json({"request_id": request.request_id, "items": items}), media_type="application/json")

    print("A worker is ready.", flush=True)
    return app


if __name__ == "__main__":
    orders, port, workers = sys.argv[1:]
    model = LightFMWrapperModel(LightFM(no_components=64, loss="warp", random_state=0), epochs=20)
    model.fit(read_dataset(orders)).save(f"{orders}.model")
    os.environ["ORDERS"] = orders
    uvicorn.run(
        f"{Path(__file__).stem}:create_app",
        factory=True,
        port=int(port),
        workers=int(workers),
        access_log=False,
        log_level="warning",
        timeout_keep_alive=75,
        timeout_worker_healthcheck=120,
    )

# /// script
# requires-python = ">=3.11,<3.12"
# dependencies = ["rectools[lightfm]"]
# ///
"""The peer for a feed and for training: RecTools' LightFM. It needs an older NumPy, so it has its own environment.

uv run benchmarks/lightfm_peer.py ORDERS
"""

import sys
import time

import numpy as np
import pandas as pd
from lightfm import LightFM
from rectools.dataset import Dataset
from rectools.models import LightFMWrapperModel

orders = pd.read_csv(sys.argv[1], dtype=str).dropna(subset="user_id")
names = {"restaurant_id": "item_id", "ordered_at": "datetime"}
dataset = Dataset.construct(
    orders.rename(columns=names)[["user_id", *names.values()]].assign(weight=1, datetime=pd.Timestamp(0))
)
for threads in (1, 2):  # One is RecTools' default.
    model = LightFMWrapperModel(LightFM(no_components=64, loss="warp", random_state=0), epochs=20, num_threads=threads)
    started = time.perf_counter()
    model.fit(dataset)
    print(f"LightFM fit, {len(orders):,} orders, {threads} thread(s): {time.perf_counter() - started:.1f} s")

times = []
for user in orders.user_id.sample(1000, random_state=0):
    started = time.perf_counter()
    model.recommend([user], dataset, k=10, filter_viewed=False)
    times.append(1000 * (time.perf_counter() - started))
median, slow = np.percentile(times, [50, 99])
print(f"LightFM recommend, {orders.restaurant_id.nunique()} restaurants: median {median:.2f} ms, p99 {slow:.2f} ms")

"""A container's limits, and what DuckDB's failures are called."""

import os

import pytest

from firstbite.config import Settings
from firstbite.engines.duck import DuckEngine
from firstbite.errors import FirstbiteError
from firstbite.limits import usable_cores, usable_memory
from shop import DAY

V1 = {"cpu/cpu.cfs_quota_us": 50_000, "cpu/cpu.cfs_period_us": 100_000, "memory/memory.limit_in_bytes": 1 << 28}
V2 = {"cpu.max": "50000 100000", "memory.max": 1 << 28}
UNLIMITED = {"pod/own/cpu.max": "max 100000", "pod/own/memory.max": "max"}


def machine(root, groups, limits):
    for path, text in ({"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{k}": v for k, v in limits.items()}).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(f"{text}\n")
    return root


@pytest.mark.parametrize(
    ("groups", "limits"),
    [
        ("0::/", V2),
        ("0::/pod/own", UNLIMITED | {f"pod/{name}": value for name, value in V2.items()}),
        ("4:memory:/docker/a:b\n2:cpu,cpuacct:/docker/a:b\n0::/", V1),
    ],
)
def test_the_tightest_limit_above_the_process_holds(tmp_path, groups, limits):
    root = machine(tmp_path, groups, limits)
    assert (usable_cores(root), usable_memory(root)) == (1, 1 << 28)


def test_with_no_limit_the_machines_own_hold(tmp_path):
    root = machine(tmp_path, "0::/pod/own\n1:cpu:/", UNLIMITED | V1 | {"cpu/cpu.cfs_quota_us": -1})
    assert (usable_cores(root), usable_memory(root) > 1 << 28) == (os.process_cpu_count(), True)


@pytest.mark.parametrize(
    ("settings", "query", "words"),
    [
        ("SET memory_limit = '1MB'", "SELECT list(range) FROM range(9999999)", "out of memory"),
        (
            "SET memory_limit = '20MB'; SET threads = 1; SET max_temp_directory_size = '1KB'",
            "SELECT md5(range::TEXT) FROM range(9999999)",
            "out of disk",
        ),
        ("", "FROM read_parquet('/no/such/file.parquet')", "could not use a file"),
    ],
)
def test_each_of_duckdbs_failures_has_its_own_name(settings, query, words):
    with DuckEngine(DAY, Settings()) as engine:
        (limit,) = engine.rows("SELECT parse_formatted_bytes(current_setting('memory_limit')) AS bytes")
        assert limit["bytes"] <= usable_memory() / 2
        engine.connection.execute(settings)
        with pytest.raises(FirstbiteError, match=words):
            engine.table("made", query)

import os
import shutil
import uuid
from datetime import timedelta

import pytest
from hypothesis import settings

from firstbite.simulate.exports import simulate_tables, write_tables
from firstbite.simulate.story import LAUNCH, NEW_TOWN, OLDER_TOWNS
from servers import s3_server
from shop import DAY, Shop, cli

os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# No test may reach a real cloud, or ask the machine's metadata service for keys.
os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_ACCESS_KEY_ID="test", AWS_SECRET_ACCESS_KEY="test")
os.environ.update(AWS_ENDPOINT_URL="http://127.0.0.1:9", AWS_DEFAULT_REGION="us-east-1")
for name in ("FIRSTBITE_ALERT_URLS", "FIRSTBITE_LAUNCH_TEAM_URLS"):  # No test night may alert a real team.
    os.environ.pop(name, None)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest modules start first, or one core would run them alone at the end."""
    longest = {"test_failures": -2, "test_spark": -1, "test_dags": -1, "test_packaging": -1}
    items.sort(key=lambda item: longest.get(item.path.stem, 0))


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.fixture(scope="session")
def _two_nights(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("two_nights"))
    shop.publish(day=DAY - timedelta(1))
    shop.publish()
    return shop.store


@pytest.fixture
def live(shop, _two_nights):
    """The shop, with its last two nights published."""
    shutil.copytree(_two_nights, shop.store)
    return shop.write()


@pytest.fixture(scope="session")
def launch(tmp_path_factory):
    """A simulated launch, published on its eve with every model switched on."""
    folder = tmp_path_factory.mktemp("launch")
    tables = simulate_tables([*OLDER_TOWNS[:2], NEW_TOWN], LAUNCH - timedelta(21), LAUNCH + timedelta(9), scale=0.3)
    write_tables(tables, folder / "input")
    models = ("cohorts", "content", "embeddings", "early_signals", "blend", "cold_warm", "dropout_net")
    (folder / "input" / "firstbite.toml").write_text("[models]\n" + "".join(f"{name} = true\n" for name in models))
    result = cli("run", "--input", folder / "input", "--store", folder / "store", "--date", LAUNCH - timedelta(1))
    assert result.code == 0, result.err
    assert "The new model goes live" in result.err
    return folder


@pytest.fixture(scope="session")
def s3_endpoint():
    with s3_server() as url:
        yield url


@pytest.fixture
def bucket(s3_endpoint, monkeypatch):
    """The URL of an empty bucket on a real S3 server."""
    import boto3

    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    name = f"test-{uuid.uuid4().hex[:8]}"
    boto3.Session().client("s3").create_bucket(Bucket=name)
    return f"s3://{name}"

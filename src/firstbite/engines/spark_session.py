"""Starts Spark, with its temporary files where they get deleted. They hold people's rows."""

import atexit
import os
import re
import shutil
import subprocess
import sys
import uuid
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pyspark import SparkContext
from pyspark.sql import SparkSession

from firstbite.errors import UnreachableError, UsageError
from firstbite.limits import usable_cores, usable_memory
from firstbite.scratch import scratch_folder

_OLDEST_JAVA = 17
_MASTER = re.compile(r"local(\[.+\])?|local-cluster\[.+\]|spark://.+:\d+|yarn|k8s://.+")
_ON_ONE_MACHINE = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": str(usable_cores()),
}


def start_session(master: str) -> SparkSession:
    if not _MASTER.fullmatch(master):
        raise UsageError(f"--spark-master {master} is not like local[*], spark://host:7077, yarn or k8s://host:443.")
    _require_java()
    _prepare_process()
    settings: dict[str, Any] = {"spark.ui.showConsoleProgress": "false", "spark.log.level": "ERROR"}
    if is_local := master.startswith("local"):
        settings |= _ON_ONE_MACHINE
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    try:
        return SparkSession.builder.appName("firstbite").master(master).config(map=settings).getOrCreate()
    except Exception as error:  # Py4J passes on whatever the JVM threw.
        if is_local or SparkContext._jvm is None:  # No server is involved, so waiting cannot help.
            remedy = "Check JAVA_HOME, SPARK_HOME and spark-defaults.conf."
            raise UsageError(f"Spark did not start. {remedy} {str(error)[:300]}") from error
        raise UnreachableError(f"Spark did not start. Does {master} answer? {str(error)[:300]}") from error


def _require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    if not home and os.environ.keys() & {"SPARK_HOME", "SPARK_CONF_DIR"}:
        return  # Its spark-env.sh may say where Java is.
    remedy = f"Spark needs Java {_OLDEST_JAVA} or later. Install it, or point JAVA_HOME at it."
    if not (java := shutil.which(wanted := f"{home}/bin/java" if home else "java")):
        raise UsageError(f"{wanted} was not found. {remedy}")
    said = subprocess.run([java, "-version"], capture_output=True, text=True, check=False).stderr
    if (version := re.search(r'version "(?:1\.)?(\d+)', said)) and int(version[1]) < _OLDEST_JAVA:
        raise UsageError(f"{java} is Java {version[1]}. {remedy}")


@cache
def _prepare_process() -> None:
    """A process starts one JVM, which lasts until it exits."""
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    os.environ.setdefault("SPARK_DRIVER_MEMORY", f"{min(4096, usable_memory() // 2 >> 20)}m")
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")  # Only Arrow crosses over.
    # Shuffles and spilled tables go beneath Java's temporary folder, and a JVM that is killed leaves them there.
    resources = ExitStack()
    atexit.register(resources.close)
    option = f'"-Djava.io.tmpdir={resources.enter_context(scratch_folder())}"'
    os.environ["SPARK_SUBMIT_OPTS"] = f"{os.environ.get('SPARK_SUBMIT_OPTS', '')} {option}"


def checkpoint_parent(context: SparkContext) -> Path | None:
    """spark.checkpoint.dir, if that is set and is a folder that this machine mounts."""
    url = urlsplit(_checkpoint_url(context) or "")
    return Path(url.path) if url.scheme == "file" else None


@contextmanager
def shared_folder(context: SparkContext) -> Iterator[str | None]:
    """Yields the URL of a folder that all workers see, if there is one: in spark.checkpoint.dir, or on this machine."""
    if (parent := checkpoint_parent(context)) or (
        str(context.master).partition("[")[0] == "local" and not _checkpoint_url(context)
    ):
        with scratch_folder(parent) as folder:
            yield f"file:{folder}"
    elif url := _checkpoint_url(context):
        own_folder = f"{url}/firstbite-{uuid.uuid4().hex}"
        file_system, path = _hadoop_path(context, own_folder)
        try:
            yield own_folder
        finally:
            file_system.delete(path, True)
    else:
        yield None


def _checkpoint_url(context: SparkContext) -> str | None:
    if written := context.getConf().get("spark.checkpoint.dir"):
        file_system, path = _hadoop_path(context, written)
        return str(file_system.makeQualified(path).toString())
    return None


def _hadoop_path(context: Any, url: str) -> tuple[Any, Any]:
    path = context._jvm.org.apache.hadoop.fs.Path(url)
    return path.getFileSystem(context._jsc.hadoopConfiguration()), path

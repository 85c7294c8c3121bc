"""Times a whole first run, with all its training, beside one LightFM fit on the same orders.

    uv run python benchmarks/first_run.py INPUT DATE

INPUT has an orders.csv with firstbite's own column names.
"""

import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from scale import run
from uv import find_uv_bin

if __name__ == "__main__":
    source, peer = Path(sys.argv[1]).absolute(), Path(__file__).absolute().with_name("lightfm_peer.py")
    with TemporaryDirectory() as folder, chdir(folder):
        run("The first run", source, Path("store"), sys.argv[2])
    subprocess.run([find_uv_bin(), "run", "--quiet", peer, source / "orders.csv"], check=True)

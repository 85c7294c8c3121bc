"""A store that firstbite 0.1 wrote. make.py says what it holds and how it was made."""

import tarfile
from pathlib import Path

from shop import Shop


def unpack(folder):
    with tarfile.open(Path(__file__).with_name("0.1.tar.xz")) as archive:
        archive.extractall(folder)
    return Shop(folder, cities=())

"""The mark on a folder of made-up data. It lies with the data, so that it holds whatever runs the pipeline."""

from firstbite.store.files import Files

_MARK = "SIMULATED.txt"


def is_simulated(folder: Files) -> bool:
    return folder.exists(_MARK)


def mark_simulated(folder: Files) -> None:
    folder.write(_MARK, b"firstbite simulated the data here, and replaces it on each run.\n")

"""A scorer's learned numbers, stored as safetensors."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from firstbite.features.arrays import Array

_FACTS = "_facts"


@dataclass(frozen=True)
class Weights:
    arrays: dict[str, Array]
    facts: dict[str, Any] = field(default_factory=dict)  # Vocabularies, settings and measured errors.

    def to_bytes(self) -> bytes:
        facts = np.frombuffer(json.dumps(self.facts).encode(), np.uint8)
        return save({name: np.ascontiguousarray(values) for name, values in self.arrays.items()} | {_FACTS: facts})

    @classmethod
    def from_bytes(cls, data: bytes) -> Weights:
        arrays = load(data)
        facts = json.loads(arrays.pop(_FACTS).tobytes())
        return cls(arrays, facts)

    def rows_for(self, array: str, vocabulary: str, names: list[str]) -> Array:
        """The array's row for each name, and zeros for a name that training never saw."""
        index = {name: row for row, name in enumerate(self.facts[vocabulary])}
        rows = self.arrays[array]
        padded = np.concatenate([rows, np.zeros((1, *rows.shape[1:]), rows.dtype)])
        return padded[[index.get(name, -1) for name in names]]

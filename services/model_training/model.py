"""A model version as it is stored: coefficients, and references to rows and other files."""

from dataclasses import dataclass

import numpy as np

from whichnext.services.model_training.learner import Fitted
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.training import UNKNOWN
from whichnext.shared.contracts.wire import Task
from whichnext.shared.store import Store

_PARAMETER = "parameter."


@dataclass(frozen=True)
class Model:
    learner: str
    geometry: str
    names: str | None
    classes: list[str]
    seed: int
    rows: Array
    labels: Array
    rounds: Array
    fitted: Fitted

    @property
    def task(self) -> Task:
        return "multi" if self.labels.ndim == 2 else "single"

    def save(self, store: Store, key: str) -> None:
        arrays = {"rows": self.rows, "rounds": self.rounds, "support": self.fitted.support}
        if self.task == "multi":
            arrays["tag_bits"] = np.stack([np.packbits(self.labels == value, axis=1) for value in (1, UNKNOWN)])
        else:
            arrays["labels"] = self.labels
        arrays |= {_PARAMETER + name: value for name, value in self.fitted.parameters.items()}
        notes = {name: getattr(self, name) for name in ("learner", "geometry", "names", "classes", "seed")}
        store.put_arrays(key, arrays, notes)

    @classmethod
    def load(cls, store: Store, key: str) -> "Model":
        arrays, notes = store.get_arrays(key)
        parameters = {name.removeprefix(_PARAMETER): a for name, a in arrays.items() if name.startswith(_PARAMETER)}
        fitted = Fitted(parameters, arrays["support"])
        if "tag_bits" in arrays:
            present, unknown = (
                np.unpackbits(bits, axis=1, count=len(notes["classes"])).view(np.int8) for bits in arrays["tag_bits"]
            )
            arrays["labels"] = np.subtract(present, unknown, out=present)  # which makes the unknown UNKNOWN
        return cls(**notes, rows=arrays["rows"], labels=arrays["labels"], rounds=arrays["rounds"], fitted=fitted)

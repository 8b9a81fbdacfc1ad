"""A model version as it is stored: coefficients, and references to rows and other files."""

from dataclasses import dataclass

from whichnext.services.model_training.learner import Fitted
from whichnext.shared.arrays import Array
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

    def save(self, store: Store, key: str) -> None:
        arrays = {"rows": self.rows, "labels": self.labels, "rounds": self.rounds, "support": self.fitted.support}
        arrays |= {_PARAMETER + name: value for name, value in self.fitted.parameters.items()}
        notes = {name: getattr(self, name) for name in ("learner", "geometry", "names", "classes", "seed")}
        store.put_arrays(key, arrays, notes)

    @classmethod
    def load(cls, store: Store, key: str) -> "Model":
        arrays, notes = store.get_arrays(key)
        parameters = {name.removeprefix(_PARAMETER): a for name, a in arrays.items() if name.startswith(_PARAMETER)}
        fitted = Fitted(parameters, arrays["support"])
        return cls(**notes, rows=arrays["rows"], labels=arrays["labels"], rounds=arrays["rounds"], fitted=fitted)

"""cleanlab's ranking of labels, from cross-validated logistic regression, as its users would run it."""

import hashlib
import json
import warnings
from itertools import product

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict

from benchmarks import peer
from whichnext.services.model_training.geometry import fit_geometry
from whichnext.shared.contracts.extraction import View
from whichnext.shared.contracts.training import GEOMETRY_SAMPLE

PENALTIES = (1, 10)
METHODS = ("self_confidence", "normalized_margin", "confidence_weighted_entropy")


def forms(dataset):
    """The standard embedding, centred, or the standardised table; and our whitened features."""
    vectors, everything = dataset.vectors.astype(np.float32), np.arange(len(dataset.vectors))
    views = dataset.encoder.views if dataset.encoder else [View(name="table", size=vectors.shape[1], kind="plain")]
    geometry = fit_geometry(views, vectors[np.random.default_rng(0).permutation(everything)[:GEOMETRY_SAMPLE]])
    return {
        "standard": peer.prepared(peer.standard(dataset), "centred" if dataset.encoder else "scaled", everything),
        "ours": geometry.place(vectors).features[:, : geometry.own_width].copy(),
    }


def qualities(vectors, answers, penalty, methods=METHODS):
    with warnings.catch_warnings(action="ignore"):
        chances = cross_val_predict(LogisticRegression(C=penalty), vectors, answers, cv=5, method="predict_proba")
    return [get_label_quality_scores(answers, chances, method=method) for method in methods]


def precisions(cache, dataset, given, trials):
    """The mean average precision of each form, penalty and method. Kept in `cache`."""
    found = {}
    for (form, vectors), penalty in product(given.items(), PENALTIES):
        runs = [_precisions(cache, vectors, dataset.labels, trial.answers, penalty) for trial in trials]
        found |= {(form, penalty, method): mean for method, mean in zip(METHODS, np.mean(runs, axis=0), strict=True)}
    return found


def _precisions(cache, vectors, truth, answers, penalty):
    key = hashlib.sha256(vectors.tobytes() + answers.tobytes() + repr(penalty).encode()).hexdigest()
    path = cache / "peer" / f"cleanlab-{key[:24]}.json"
    if not path.exists():
        found = [average_precision_score(truth != answers, -one) for one in qualities(vectors, answers, penalty)]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(found))
    return json.loads(path.read_text())

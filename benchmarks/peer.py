"""scikit-activeml with logistic regression, as its users would run it."""

import hashlib
import json
import warnings
from pathlib import Path

import numpy as np
from skactiveml.classifier import SklearnClassifier
from skactiveml.pool import Badge, DropQuery, MaxHerding, TypiClust, UncertaintySampling
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import normalize, scale

from benchmarks.data import TABLES
from benchmarks.protocol import PEER_BATCHES, even_steps
from whichnext.simulation.trial import draw_trial

STRATEGIES = {
    "margin": lambda seed: UncertaintySampling(method="margin_sampling", random_state=seed),
    "badge": lambda seed: Badge(random_state=seed),
    "dropquery": lambda seed: DropQuery(random_state=seed, cluster_algo_dict={"random_state": seed}),
    "typiclust": lambda seed: TypiClust(random_state=seed),
    "maxherding": lambda seed: MaxHerding(random_state=seed),
}
_WITH_CLASSIFIER = ("margin", "badge", "dropquery")


def classifier(classes, seed):
    return SklearnClassifier(LogisticRegression(C=100, max_iter=300), classes=range(classes), random_state=seed)


def query(strategy, seed, vectors, known, fitted, count):
    model = {"clf": fitted, "fit_clf": False} if strategy in _WITH_CLASSIFIER else {}
    return np.asarray(STRATEGIES[strategy](seed).query(vectors, known, batch_size=count, **model))


def prepared(vectors, form, pool):
    """`plain` and `centred` are unit length; `scaled` is for tables; `given` is untouched."""
    vectors = vectors.astype(np.float32)
    if form == "given":
        return vectors
    if form == "scaled":
        return scale(vectors) / np.float32(np.sqrt(vectors.shape[1]))
    vectors = normalize(vectors)
    return normalize(vectors - vectors[pool].mean(axis=0)) if form == "centred" else vectors


def curve(cache: Path, vectors, labels, trial, steps, strategy, form):
    """Test accuracy and balanced accuracy at each step, [len(steps), 2]. Kept in `cache`."""
    data = hashlib.sha256(vectors.tobytes() + labels.tobytes()).hexdigest()
    key = repr((data, trial.seed, trial.pool.tolist(), trial.answers.tolist(), steps, strategy, form))
    path = cache / "peer" / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.json"
    if not path.exists():
        with warnings.catch_warnings(action="ignore"):  # it warns at each fit before the first label
            scores = _replay(prepared(vectors, form, trial.pool), labels, trial, steps, strategy)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(scores))
    return np.array(json.loads(path.read_text()))


def _replay(vectors, labels, trial, steps, strategy):
    pool, known = vectors[trial.pool], np.full(len(trial.pool), np.nan)
    fitted = classifier(labels.max() + 1, trial.seed).fit(pool, known)
    scores = []
    for count in np.diff([0, *steps]):
        picks = query(strategy, trial.seed * 1000 + len(scores), pool, known, fitted, int(count))
        known[picks] = trial.answers[trial.pool[picks]]
        predicted = fitted.fit(pool, known).predict(vectors[trial.test])
        truth = labels[trial.test]
        scores.append([float(np.mean(predicted == truth)), float(balanced_accuracy_score(truth, predicted))])
    return scores


def choices(name):
    """Every strategy and form of the vectors that is tried on a set."""
    if name in TABLES:  # the other three need memory or time in the square of these pools' sizes
        return [(strategy, form) for strategy in ("margin", "dropquery") for form in ("given", "scaled")]
    slow = ("badge", "typiclust") if name == "caltech101" else ()
    return [(strategy, form) for strategy in STRATEGIES if strategy not in slow for form in ("plain", "centred")]


def standard(dataset):
    """What the peer's users would give it: the model's standard embedding, or the table as it is."""
    return np.ascontiguousarray(dataset.vectors[:, :768] if dataset.encoder else dataset.vectors)


def best(cache, dataset, options, vectors_of, seeds=range(5)):
    """The choice with the highest mean accuracy over 40 batches, and its mean curve."""
    trials, steps = [draw_trial(dataset.labels, seed) for seed in seeds], even_steps(dataset.labels, PEER_BATCHES)
    vectors = [vectors_of(trial) for trial in trials]
    curves = {
        option: np.mean(
            [
                curve(cache, given, dataset.labels, trial, steps, *option)[:, 0]
                for given, trial in zip(vectors, trials, strict=True)
            ],
            axis=0,
        )
        for option in options
    }
    return max(curves.items(), key=lambda item: item[1].mean())

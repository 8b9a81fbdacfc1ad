"""Whether audits keep their promises on real sets, and people's total work beside random sampling."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks import data, peer, protocol
from whichnext.services.coordinator.auditing import bounds
from whichnext.services.coordinator.auditing.findings import Answers, certify, interval
from whichnext.services.coordinator.auditing.sample import Frame
from whichnext.simulation.replay import Replay
from whichnext.simulation.trial import draw_trial

MAX_ERROR = 0.05
PEER_AUDITS = (100, 150, 220, 320, 480)

bounds.most = lru_cache(None)(bounds.most)


def audit(confidence, right, size, random):
    """One audit, extended once by its own size if it certifies nothing. The product's own functions judge it."""
    thresholds, sizes = bounds.thresholds_of(confidence)
    order, ends = random.permutation(len(right)), []
    for end in (size, 2 * size):
        ends.append(min(end, len(right)))
        (drawn, rest), position = np.split(order, ends[-1:]), np.arange(ends[-1])
        yes = np.ones(len(drawn), bool)
        answers = Answers(
            position, position, confidence[drawn], position, ~yes, yes, yes[:, None], right[drawn, None], True, False
        )
        if certified := certify(Frame(thresholds=thresholds, sizes=sizes, uniform=ends), answers, MAX_ERROR):
            break
    automatic = right[rest][confidence[rest] >= certified.threshold] if certified else np.ones(0, bool)
    low, high = interval(len(right), ends, position, right[drawn], yes)
    return (
        low <= right.mean() <= high,
        np.sum(~automatic) <= MAX_ERROR * len(automatic),
        bool(certified),
        len(automatic),
    )


def audited(confidence, right, size, count):
    random = np.random.default_rng(0)
    return np.mean([audit(confidence, right, size, random) for _ in range(count)], axis=0)


def nine_tenths(dataset, seed):
    """Since on the same pool every seed would choose the same labels."""
    rows = np.sort(draw_trial(dataset.labels, seed, test_share=0.1).pool)
    return replace(dataset, vectors=dataset.vectors[rows], labels=dataset.labels[rows])


def ours(coordinator, dataset, seed):
    """Label until the status advises an audit, or half the set is labelled."""
    with Replay(coordinator, dataset, data.DEFAULT, draw_trial(dataset.labels, seed, test_share=0)) as replay:
        while (advice := replay.status().advice).action == "keep_labelling" and len(replay.asked) < len(
            dataset.labels
        ) // 2:
            replay.label_up_to(len(replay.asked) + max(10, len(replay.asked) // 8))
        truth, scores = replay.predictions()
        return len(replay.asked), advice.audit_size or 300, scores.max(axis=1), scores.argmax(axis=1) == truth


def theirs(dataset, seed):
    """The least work over training budgets and audit sizes, both chosen in hindsight."""
    vectors, labels = peer.standard(dataset).astype(np.float32), dataset.labels
    vectors = (
        vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        if dataset.encoder
        else vectors / vectors.std() / vectors.shape[1] ** 0.5
    )
    order, best = np.random.default_rng(seed).permutation(len(labels)), (len(labels), 0, 0)
    for budget in protocol.doubling_budgets(labels, len(labels)):
        if budget + PEER_AUDITS[0] < best[0]:
            train, rest = np.split(order, [budget])
            model = LogisticRegression(C=100, max_iter=300).fit(vectors[train], labels[train])
            scores = model.predict_proba(vectors[rest])
            confidence, right = scores.max(axis=1), model.classes_[scores.argmax(axis=1)] == labels[rest]
            best = min(
                best, *((len(labels) - audited(confidence, right, size, 20)[3], budget, size) for size in PEER_AUDITS)
            )
    return best


def main():
    parser = data.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=(*data.SETS, *data.TABLES))
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--audits", type=int, default=1000, help="for each set, shared between the seeds")
    arguments = parser.parse_args()
    print("set, labels, audit, covered, within the bound, certified, labelled by the model, our work, theirs, ratio")
    with data.coordinator(arguments) as coordinator:
        for name in arguments.sets:
            both, runs, peers = [data.load(arguments, name, config) for config in (data.DEFAULT, data.UNMERGED)], [], []
            for seed in range(arguments.seeds):
                dataset, standard = (nine_tenths(one, seed) for one in both)
                labels, size, confidence, right = ours(coordinator, dataset, seed)
                runs.append([labels, size, *audited(confidence, right, size, arguments.audits // arguments.seeds)])
                peers.append(theirs(standard, seed))
            labels, size, covered, within, certified, automatic = np.mean(runs, axis=0)
            total, work = len(dataset.labels), np.mean(peers, axis=0)[0]
            shares = ", ".join(f"{share:.1%}" for share in (covered, within, certified, automatic / total))
            mine = total - automatic
            print(f"{name}, {labels:.0f}, {size:.0f}, {shares}, {mine:.0f}, {work:.0f}, {mine / work:.2f}", flush=True)


if __name__ == "__main__":
    main()

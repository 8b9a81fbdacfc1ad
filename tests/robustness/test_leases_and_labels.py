"""Random sequences of calls, after each of which the server must agree with a plain model."""

import time
import uuid
from collections import Counter

import hypothesis
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.robustness import SEED, examples
from tests.robustness.plain_model import SKIP, Image, Project
from tests.support.client import ok, refusal
from tests.support.deployment import Deployment
from tests.support.palette import blobs
from whichnext.services.coordinator.labelling import history
from whichnext.services.coordinator.receipts import Receipt
from whichnext.services.coordinator.selection import leases

VECTORS = dict(zip(*blobs(2), strict=True))
BRIEF = 0.001

ids = st.sampled_from(list(VECTORS))
people = st.sampled_from(["ann", "bob", "cy"])
names = st.sampled_from("abcd")
some_ids = st.none() | st.lists(ids, max_size=3)


class Machine(RuleBasedStateMachine):
    def __init__(self, deployment):
        super().__init__()
        self.api = deployment.project(classes=list("abc"), encoder="external", strategy="random")
        self.api.add(list(VECTORS), list(VECTORS.values()))
        self.model = Project(list("abc"), 1, {name: Image() for name in VECTORS})
        self.answered = []

    def teardown(self):
        self.api.close()

    def call(self, method, route, body=None, *, refused=None, **query):
        """With a new Idempotency-Key. The answer, unless it is to be `refused` with that status."""
        request = {"method": method, "url": route, "json": body, "params": query}
        response = self.api.request(**request, headers={"Idempotency-Key": (key := uuid.uuid4().hex)})
        if refused:
            return refusal(response, refused)
        self.answered.append((key, request, response))
        return ok(response)

    def lease(self, taken, annotator, seconds):
        for name in taken:
            self.model.images[name].holder, self.model.images[name].lapsed = annotator, seconds == BRIEF
        time.sleep(2 * BRIEF)

    @initialize(opinions=st.integers(1, 3))
    def start(self, opinions):
        self.ask_for_opinions(opinions)

    @rule(opinions=st.integers(1, 3))
    def ask_for_opinions(self, opinions):
        self.call("PUT", self.api.url, {"opinions": opinions})
        self.model.opinions = opinions

    @rule(annotator=people, n=st.integers(1, 4), seconds=st.sampled_from([600, 600, BRIEF, 0]))
    def next_batch(self, annotator, n, seconds):
        batch = self.call("POST", "next-batch", {"n": n, "annotator": annotator, "lease_seconds": seconds}, wait=True)
        given, owed, free = [item["id"] for item in batch["items"]], self.model.owed(annotator), self.model.unlabeled()
        assert len(set(given)) == len(given) == min(n, len(owed | free))
        assert set(given[: len(owed)]) <= owed
        assert set(given[len(owed) :]) <= free
        assert not any(item["suggestion"] for item in batch["items"] if item["id"] in owed)
        waiting = "leased" in map(self.model.state, self.model.images.values())
        assert batch["state"] == ("ok" if given else "all_leased" if waiting else "exhausted")
        self.lease(given if seconds else [], annotator, seconds)

    @rule(annotator=people, only=some_ids, seconds=st.sampled_from([600, BRIEF]))
    def renew_or_let_lapse(self, annotator, only, seconds):
        renewed = self.call("POST", "leases/renew", {"annotator": annotator, "ids": only, "lease_seconds": seconds})
        assert renewed["ids"] == self.model.leases(annotator, only)
        self.lease(renewed["ids"], annotator, seconds)

    @rule(annotator=people, only=some_ids)
    def release(self, annotator, only):
        released = self.call("POST", "leases/release", {"annotator": annotator, "ids": only})["ids"]
        assert released == self.model.leases(annotator, only)
        self.lease(released, None, 0)

    @rule(
        annotator=people,
        said=st.dictionaries(ids, names | st.just(SKIP), min_size=1, max_size=3),
        times=st.integers(1, 2),
    )
    def answer(self, annotator, said, times=1, final=False):
        """Labels, skips and corrections, all or nothing, and perhaps sent again under another key."""
        items = [{"id": name, "label": label} if label else {"id": name, "skip": True} for name, label in said.items()]
        right = said.keys() <= self.model.images.keys() and set(said.values()) <= {*self.model.classes, SKIP}
        for _ in range(times):
            body = {"annotator": annotator, "labels": items, "final": final}
            self.call("POST", "labels", body, refused=None if right else 422)
        for name, label in said.items() if right else ():
            self.model.answer(name, annotator, label, final)

    @precondition(lambda self: self.model.images and self.model.classes)
    @rule(annotator=people, data=st.data(), final=st.sampled_from([False, False, False, True]))
    def label_several(self, annotator, data, final):
        images, classes = (st.sampled_from(list(of)) for of in (self.model.images, self.model.classes))
        self.answer(annotator, data.draw(st.dictionaries(images, classes, min_size=1)), final=final)

    @rule(name=ids, annotator=st.none() | people)
    def undo(self, name, annotator):
        image, whose = self.model.images.get(name), {"annotator": annotator} if annotator else {}
        self.call("DELETE", f"labels/{name}", refused=None if image else 404, **whose)
        if image:
            image.withdraw([annotator] if annotator else image.answers)

    @rule(name=ids)
    def delete_or_add_again(self, name):
        if self.model.images.pop(name, None):
            self.call("DELETE", f"images/{name}")
        else:
            self.call("POST", "vectors", {"ids": [name], "vectors": [VECTORS[name].tolist()]})
            self.model.images[name] = Image()

    @rule(name=names, other=names)
    def rename_or_merge(self, name, other):
        known = self.model.classes
        if name not in known:
            self.call("PUT", self.api.url, {"classes": [name]})
            known.append(name)
        elif name != other:
            route, key = ("merge", "into") if other in known else ("rename", "to")
            self.call("POST", f"classes/{route}", {"name": name, key: other})
            self.model.rename(name, other)

    @rule(name=names, remove=st.booleans())
    def relabel_or_remove(self, name, remove):
        refused = None if name in self.model.classes else 404
        if remove:
            refused = 409 if name in map(self.model.label, self.model.images.values()) else refused
            self.call("DELETE", f"classes/{name}", refused=refused)
        else:
            self.call("POST", "classes/relabel", {"name": name}, refused=refused)
        if not refused:
            self.model.withdraw_class(name)
            self.model.classes = [one for one in self.model.classes if not (remove and one == name)]

    @rule(data=st.data())
    def repeat_with_an_old_key(self, data):
        key, request, first = self.answered[-1 - data.draw(st.integers(0, 100)) % len(self.answered)]
        again = self.api.request(**request, headers={"Idempotency-Key": key})
        assert (again.status_code, ok(again)) == (first.status_code, ok(first))
        refusal(self.api.post("leases/release", json={"ids": ["other"]}, headers={"Idempotency-Key": key}), 422)

    @rule(name=ids)
    def read_history(self, name):
        if image := self.model.images.get(name):
            assert len(ok(self.api.get("labels", params={"id": name}))["items"]) == image.events

    @invariant()
    def agrees(self):
        model, status = self.model, self.api.status()
        expected = {name: (model.state(image), model.label(image)) for name, image in model.images.items()}
        assert {item["id"]: (item["state"], item.get("label")) for item in self.api.images()} == expected
        assert status["classes"] == model.classes
        counts = Counter(state for state, _ in expected.values())
        counts["leased"], counts["images"] = sum(image.held for image in model.images.values()), len(expected)
        for what in ("images", "labeled", "skipped", "disputed", "leased"):
            assert status["counts"][what] == counts[what], what


def explore(deployment, count):
    factory = hypothesis.seed(SEED)(lambda: Machine(deployment))
    run_state_machine_as_test(factory, settings=examples(count, stateful_step_count=40, report_multiple_bugs=False))


def test_the_server_agrees_with_a_plain_model(tmp_path, database_url):
    with Deployment(tmp_path, database_url=database_url) as deployment:
        explore(deployment, 10)


@pytest.mark.parametrize(
    ("owner", "name"), [(leases, "reserve"), (history, "undo"), (Receipt, "replay")], ids=["lease", "undo", "key"]
)
def test_a_planted_fault_is_found(tmp_path, monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, lambda *_, **__: None)
    with Deployment(tmp_path) as deployment, pytest.raises(AssertionError):
        explore(deployment, 200)

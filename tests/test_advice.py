"""When more labels stop paying, on a model whose predictions have already settled."""

from types import SimpleNamespace

import pytest

from whichnext.services.coordinator.auditing.advice import _advice
from whichnext.shared.api.projects import Counts

COUNTS = Counts(images=2000, embedded=2000, failed=0, labeled=40, skipped=0, auto=0, disputed=0, leased=0)
SURE, HESITANT = [0.999] * 80, [0.975] * 80


def advised(**summary):
    stored = SimpleNamespace(unseen=[], summary={"labels": 40, "since": 30, "changed": 0, **summary})
    return _advice(SimpleNamespace(classes={"a": 1, "b": 2}), COUNTS, None, stored)


def test_labelling_goes_on_while_it_shrinks_the_audit_by_more_than_it_costs():
    advice = advised(confidence=SURE, confidence_then=HESITANT)
    assert advice.action == "keep_labelling" and "spared" in advice.reason


@pytest.mark.parametrize("before", [{"confidence_then": SURE}, {}], ids=["as sure as before", "not recorded"])
def test_an_audit_is_advised_once_the_model_grows_no_surer(before):
    advice = advised(confidence=SURE, **before)
    assert advice.action == "audit_now" and advice.audit_size < advised(confidence=HESITANT).audit_size

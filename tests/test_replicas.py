"""Worker replicas: spreading, fail-over, back-pressure, and work that resumes."""

import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx
import numpy as np
import pytest
from fastapi import FastAPI, Response

from tests.support.client import ok, refusal, until
from tests.support.deployment import TOKEN, Deployment, serving
from tests.support.palette import KINDS, PALETTE, Palette, blobs, picture, pictures
from whichnext import wiring
from whichnext.services.feature_extraction.encoder import EncoderKind
from whichnext.services.feature_extraction.registry import ENCODERS
from whichnext.shared.contracts.extraction import EmbedRequest, EncoderChoice, FeatureExtractionClient
from whichnext.shared.contracts.wire import Catalog, Nothing
from whichnext.shared.errors import Down, Invalid, Unavailable
from whichnext.shared.http.replicas import Replicas, ServiceClient
from whichnext.shared.settings import Settings


class Worker(ExitStack):
    """One that counts its calls, and can be stopped and started again at the same address."""

    def __init__(self, name, folder, max_calls=None):
        super().__init__()
        settings = Settings(data=folder / "data", cache=folder / "cache", token=TOKEN)
        self._app, self.calls, self.statuses, self.url = (
            wiring.service_app(name, settings, max_calls),
            Counter(),
            [],
            "",
        )
        self.start()

    async def __call__(self, scope, receive, send):
        async def noted(message):
            self.statuses.append(message.get("status"))
            await send(message)

        self.calls[scope.get("path", "")[1:]] += 1
        await self._app(scope, receive, noted)

    def start(self):
        self.url = self.enter_context(serving(self, httpx.URL(self.url).port or 0))


def urls(workers):
    return ", ".join(worker.url for worker in workers)


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:
        yield lambda name, count=1, **options: [
            stack.enter_context(Worker(name, tmp_path, **options)) for _ in range(count)
        ]


def labelled(running, name=None):
    project = running.project(name, classes=list("abc"), encoder="external")
    project.add(*blobs(10))
    project.label(["a/0", "b/0", "c/0"])
    return project


def test_a_project_stays_with_one_replica_and_moves_when_that_dies(tmp_path, start):
    workers = start("model-training", 2)
    with Deployment(tmp_path, model_training_url=urls(workers)) as running:
        project = labelled(running)
        project.label(project.ids(2))
        before = project.ids(5, lease_seconds=0), project.predict(ids=["a/5"])
        idle, used = sorted(workers, key=lambda worker: worker.calls["fit"])
        assert [idle.calls[method] for method in ("build_geometry", "fit", "gather_evidence", "predict")] == [0] * 4
        used.close()
        assert (project.ids(5, lease_seconds=0), project.predict(ids=["a/5"])) == before
        assert f'worker_up{{replica="{used.url}",service="model-training"}} 0.0' in running.http.get("/metrics").text


def test_projects_are_spread_over_replicas_in_whatever_order_those_are_listed():
    def firsts(listed):
        with closing(Replicas("model-training", listed, TOKEN)) as replicas:
            return [replicas.order(f"projects/{uid}/models/{uid}")[0].url for uid in range(60)]

    named = [f"http://127.0.0.1:{port}" for port in (1, 2, 3)]
    chosen = firsts(",".join(named))
    assert (set(chosen), firsts(",".join(reversed(named)))) == (set(named), chosen)
    assert all(before in (after, named[2]) for before, after in zip(chosen, firsts(",".join(named[:2])), strict=True))
    with pytest.raises(Invalid, match="model-training service must start with http"):
        firsts("worker:8002")


def test_embedding_is_shared_out_and_comes_back_in_order(start):
    workers, images = start("feature-extraction", 3), [*pictures(3).values(), b"no picture"]
    request = EmbedRequest(encoder=EncoderChoice(name="palette"), images=images)
    with closing(Replicas("feature-extraction", workers[0].url, TOKEN)) as one:
        alone = FeatureExtractionClient(one).embed(request)
    with closing(Replicas("feature-extraction", urls(workers), TOKEN)) as three:
        shared = FeatureExtractionClient(three).embed(request)
        assert [worker.calls["embed"] for worker in workers] == [2, 1, 1]
        workers[1].close()
        for reply in (shared, FeatureExtractionClient(three).embed(request)):
            assert (np.array_equal(reply.vectors, alone.vectors), reply.errors) == (True, alone.errors)


def test_replicas_that_make_other_vectors_are_refused(start, monkeypatch):
    made = iter([Palette("palette.int8", 4), Palette("palette.fp16", 4)])
    monkeypatch.setitem(ENCODERS.members, "palette", EncoderKind(KINDS["palette"].description, lambda _: next(made)))
    with closing(Replicas("feature-extraction", urls(start("feature-extraction", 2)), TOKEN)) as replicas:
        client, choice = FeatureExtractionClient(replicas), EncoderChoice(name="palette")
        with pytest.raises(Unavailable, match="cannot be mixed"):
            client.describe(choice)
        for count in (1, 1, 6):
            with pytest.raises(Unavailable, match="cannot be mixed"):
                client.embed(EmbedRequest(encoder=choice, images=[picture("red")] * count))


def test_a_silent_replica_costs_one_timeout_and_is_then_passed_over(start):
    (worker,) = start("query-strategy")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with closing(Replicas("query-strategy", f"{address},{worker.url}", TOKEN)) as replicas:
            for _ in range(4):
                assert ServiceClient(replicas).call("catalog", Nothing(), Catalog, 1).items
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


@pytest.mark.parametrize("failures", [2, 100])
def test_a_load_balancer_is_asked_again_but_not_for_ever(failures):
    balancer, asked = FastAPI(), []
    balancer.get("/healthz")(lambda: None)

    @balancer.post("/catalog")
    def catalog():
        asked.append(None)
        return Response("Bad gateway", 502) if len(asked) <= failures else Response(Catalog(items=[]).pack())

    with serving(balancer) as url, closing(Replicas("query-strategy", url, TOKEN)) as replicas, ExitStack() as stack:
        if failures > 2:
            stack.enter_context(pytest.raises(Down, match=r"query-strategy service at .* 502"))
        ServiceClient(replicas).call("catalog", Nothing(), Catalog)
    assert len(asked) == 3


def test_a_full_worker_turns_callers_away_while_background_work_waits(tmp_path, start):
    (worker,) = start("feature-extraction", max_calls=1)
    with Deployment(tmp_path, feature_extraction_url=worker.url) as running, ThreadPoolExecutor(1) as threads:
        project = running.project(classes=["red", "blue"])
        project.upload(pictures(1))
        ok(project.post("models"))
        embeds = worker.calls["embed"]
        PALETTE.open.clear()
        try:
            slow = threads.submit(project.predict_files, {"slow": picture("red")})
            until(lambda: worker.calls["embed"] > embeds)
            turned_away = project.post("predict", files={"files": ("more", picture("red"))})
            assert "feature-extraction service is full" in refusal(turned_away, 429)
            assert turned_away.headers["retry-after"] == "1"
            assert httpx.get(f"{worker.url}/readyz").status_code == 200
            refused = worker.statuses.count(429)
            project.upload(pictures(1, ["yellow"]), settle=False)
            until(lambda: worker.statuses.count(429) > refused + 3)
            assert project.status()["problem"] is None
        finally:
            PALETTE.open.set()
        assert slow.result()[0]["label"] == "red"
        project.settle()
        assert project.counts()["embedded"] == 4


def test_work_resumes_by_itself_once_dead_workers_are_back(tmp_path, start):
    (extraction,), (training,) = start("feature-extraction"), start("model-training")
    with Deployment(tmp_path, feature_extraction_url=extraction.url, model_training_url=training.url) as running:
        trained, embedded = labelled(running), running.project(classes=["red"])
        version = ok(trained.post("models"))["version"]
        extraction.close()
        training.close()
        assert trained.label(["a/1"]) == {"accepted": 1}
        assert f"model-training service at {training.url}" in refusal(trained.post("models"), 503)
        embedded.upload(pictures(1), settle=False)
        assert "feature-extraction" in until(lambda: embedded.status()["problem"])
        ok(running.http.get("/readyz"))
        extraction.start()
        training.start()
        until(lambda: trained.status()["model_version"] > version)
        until(lambda: embedded.counts()["embedded"] == 3 and embedded.status()["problem"] is None)


def test_a_round_makes_four_calls_to_the_workers(tmp_path, start):
    (training,), (strategy,) = start("model-training"), start("query-strategy")
    with Deployment(tmp_path, model_training_url=training.url, query_strategy_url=strategy.url) as running:
        project = labelled(running)
        batch, before = project.ids(2), training.calls + strategy.calls
        project.label(batch)
        project.ids(2)
        made = training.calls + strategy.calls - before
    del made["healthz"]
    assert made == dict.fromkeys(("fit", "gather_evidence", "select", "predict"), 1)

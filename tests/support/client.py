"""A project's routes, with the steps that many tests take."""

import io
import time

import httpx
import numpy as np

from tests.support.palette import truth


def until(condition, seconds=60, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)
    return result


def ok(response):
    assert response.is_success, response.text
    return response.json() if response.content else None


def refusal(response, status):
    """The problem's detail."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()["detail"]


def npz(**arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


class ProjectClient(httpx.Client):
    def __init__(self, server, token, name):
        super().__init__(
            base_url=f"{server}/projects/{name}",
            headers={"Authorization": f"Bearer {token}"},
            timeout=120,
            verify=False,
        )
        self.server, self.name, self.url = server, name, f"{server}/projects/{name}"

    def configure(self, **settings):
        return ok(self.put(self.url, json=settings))

    def status(self):
        return ok(self.get(self.url))

    def counts(self):
        return self.status()["counts"]

    def settle(self):
        until(lambda: (counts := self.counts())["images"] == counts["embedded"] + counts["failed"])

    def upload(self, files, *, settle=True, **query):
        pairs = files.items() if isinstance(files, dict) else files
        items = ok(self.post("images", files=[("files", pair) for pair in pairs], params=query))["items"]
        if settle:
            self.settle()
        return items

    def add(self, ids, vectors, **query):
        body = npz(ids=ids, vectors=vectors)
        return ok(self.post("vectors", content=body, headers={"Content-Type": "application/x-npz"}, params=query))[
            "items"
        ]

    def vectors(self):
        arrays = np.load(io.BytesIO(self.get("vectors").content))
        return dict(zip(arrays["ids"].tolist(), arrays["vectors"], strict=True))

    def finished(self, job):
        return until(
            lambda: (now := ok(self.get(f"{self.server}/jobs/{job['id']}")))["state"] in ("done", "failed") and now
        )

    def import_files(self, **request):
        return self.finished(ok(self.post("imports", json=request)))

    def batch(self, n=5, **request):
        return ok(self.post("next-batch", json={"n": n, **request}, params={"wait": True}))

    def ids(self, n=5, **request):
        return [item["id"] for item in self.batch(n, **request)["items"]]

    def label(self, labels, **request):
        """A mapping from id to class, or ids that name their own class."""
        labels = labels if isinstance(labels, dict) else {name: truth(name) for name in labels}
        return ok(
            self.post("labels", json={"labels": [{"id": i, "label": label} for i, label in labels.items()], **request})
        )

    def labels(self):
        return {item["id"]: item["label"] for item in self.every_image(state="labeled")}

    def images(self, **query):
        return ok(self.get("images", params={"limit": 1000, **query}))["items"]

    def every_image(self, **query):
        found, query = [], {"limit": 1000, **query}
        while True:
            page = ok(self.get("images", params=query))
            found += page["items"]
            if not page["next_cursor"]:
                return found
            query["cursor"] = page["next_cursor"]

    def predict(self, params=None, **body):
        return ok(self.post("predict", json=body, params=params))["predictions"]

    def predict_files(self, files, **query):
        return ok(self.post("predict", files=[("files", pair) for pair in files.items()], params=query))["predictions"]

    def accuracy(self, ids):
        return np.mean([item["label"] == truth(item["id"]) for item in self.predict(ids=ids)])

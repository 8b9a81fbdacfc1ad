"""A project with one of everything, and for each route a request that it answers with success."""

from dataclasses import dataclass, field

from tests.support.client import npz, ok
from tests.support.files import write
from tests.support.micrographs import encoded, listed, micrograph, voc_xml
from tests.support.palette import picture
from whichnext.shared import label_form, label_studio

COLOURS = ["red", "green", "blue"]
PERSON = "0" * 32

_FILES = {f"{colour}/{index}.png": picture(colour, index) for colour in COLOURS for index in range(12)}
_PIXELS, _BOXES = micrograph(0, size=(96, 96), particles=2, diameters=(14, 16))
_SETTINGS = {
    "classes": [*COLOURS, "spare"],
    "task": "single",
    "encoder": "palette",
    "encoder_options": {},
    "crop": None,
    "tiles": None,
    "learner": "auto",
    "strategy": "auto",
    "use_names": True,
    "thresholds": {"red": 0.5},
    "rules": [],
    "opinions": 1,
    "opinions_on": "all",
    "stream_budget": 0.05,
    "seed": 0,
}
_PHOTO = {"files": [("files", ("new.png", picture("red", 99)))]}
_VECTOR = [0.5] * 52


@dataclass
class Sample:
    """`sent` are arguments of httpx; `path` is by parameter."""

    sent: dict = field(default_factory=dict)
    path: dict = field(default_factory=dict)


def _json(**body):
    return Sample({"json": body})


def _raw(media_type, content):
    return Sample(
        {"content": content.encode() if isinstance(content, str) else content, "headers": {"Content-Type": media_type}}
    )


class World:
    def __init__(self, deployment, subscriber):
        self.deployment, self.subscriber = deployment, subscriber
        self.project = project = deployment.project("default", **_SETTINGS)
        self.folder = write(deployment.root, {"photos/red.png": picture("red", 50)}) / "photos"
        self.mend()
        self.bulk = project.finished(ok(project.post("predictions")))["id"]
        assert project.finished(ok(project.post("detectors", json={"stumps": 2})))["state"] == "done"
        self.zips = [project.get("export", params={"format": name}).content for name in ("cvat", "folders")]
        self.study = self._study()
        self.key = self.study["link"].partition("#")[2]
        ok(project.post("connections", json={"connection": "c", "run": "r"}))

    def mend(self):
        """Bring back what requests may have changed."""
        project = self.project
        ok(project.put("allowance", json={"roots": None, "images": None, "bytes": None}))
        files, present = {**_FILES, "slide.png": encoded(_PIXELS)}, {item["id"] for item in project.images()}
        for name in present - files.keys():
            ok(project.delete("images", params={"id": name}))
        project.configure(**_SETTINGS)
        if missing := [pair for pair in files.items() if pair[0] not in present]:
            project.upload(missing)
        project.label([name for index, name in enumerate(_FILES) if index % 12 < 6])
        ok(project.post("boxes", json={"images": [{"id": "slide.png", "boxes": listed(_BOXES)}]}))
        ok(project.post("leases/release"))
        ok(project.put("models/serving", json={"version": "latest"}))

    def samples(self, action):
        """For an action such as `POST P/labels`. What a deletion needs is made anew."""
        found = self._fresh().get(action, lambda: self._lasting().get(action, [Sample()]))()
        shared = {"project": "default", "key": self.key, "person": PERSON, "study": self.study["id"]}
        return [Sample(sample.sent, shared | sample.path) for sample in found]

    def _study(self):
        return ok(self.project.post("studies", json={"length": 10}))

    def _joined(self, study):
        url = study["link"].replace("#", "/")
        ok(self.project.put(f"{url}/people/{PERSON}", json={"name": "guest"}))
        return ok(self.project.get(f"studies/{study['id']}"))["participants"][0]["number"]

    def _fresh(self):
        project, http = self.project, self.deployment.http

        def made(response):
            return [Sample(path={"id": ok(response)["id"]})]

        def subscribed():
            for old in ok(project.get("webhooks"))["items"]:
                ok(project.delete(f"webhooks/{old['id']}"))
            return made(project.post("webhooks", json={"url": self.subscriber}))

        def guesses():
            self._joined(self.study)
            return [_json(position=0, guess=1)]

        def first_audit():
            for old in ok(project.get("audits"))["items"]:
                ok(project.delete(f"audits/{old['id']}"))
            return [_json(n=2, max_error=0.1, per_tag=False, rare_class="red")]

        def audited():
            first_audit()
            audit = ok(project.post("audits", json={"n": 1}))
            project.label(dict.fromkeys(project.ids(1), "red"))
            return [Sample(path={"id": audit["id"]})]

        def notes():
            ok(project.post("connections", json={"connection": "c", "run": "r"}))
            return [_json(connection="c", run="r", notes={"1": {"images": ["red/0.png"]}})]

        return {
            "DELETE P": lambda: [Sample(path={"project": self.deployment.project().name})],
            "DELETE /tokens/{id}": lambda: made(http.post("/tokens", json={"role": "metrics"})),
            "DELETE P/webhooks/{id}": subscribed,
            "DELETE P/audits/{id}": audited,
            "GET P/audits/{id}": audited,
            "POST P/audits": first_audit,
            "DELETE P/studies/{study}": lambda: [Sample(path={"study": self._study()["id"]})],
            "DELETE P/studies/{study}/people/{number}": lambda: [Sample(path={"number": self._joined(self.study)})],
            "POST /study/{key}/people/{person}/guesses": guesses,
            "POST P/audits/{id}/extend": lambda: [Sample({"json": {"n": 1}}, audited()[0].path)],
            "POST P/connections/notes": notes,
            "GET /signed/{number}/{signature}": lambda: [
                Sample(path=dict(zip(("number", "signature"), project.images()[0]["url"].split("/")[-2:], strict=True)))
            ],
        }

    def _lasting(self):
        by_path, by_query = [Sample(path={"id": "red/0.png"})], [Sample({"params": {"id": "red/0.png"}})]
        source, csv = str(self.folder / "red.png"), "id,label,annotator\nred/1.png,red,ann\n"
        inputs = [_json(ids=["red/0.png"]), _json(sources=[source]), Sample(_PHOTO)]
        box = {"label": "ring", "left": 1, "top": 1, "right": 20, "bottom": 20, "difficult": False}
        identity = {"params": {"encoder": "palette.1", "replace": True}}
        task = {"id": 1, "data": {"image": "red/0.png"}}
        annotation = {"result": label_studio.result(["red"], "label", "image"), "completed_by": 1, "updated_at": "2020"}
        batch = {"n": 2, "annotator": "ann", "lease_seconds": 0.01, "prefix": "red"}
        return {
            "PUT P": [
                _json(**_SETTINGS),
                _json(crop=[0, 0, 1, 1], tiles=[1, 1], opinions_on=0.5),
                _json(learner="mlp", learner_options={"epochs": 2}, strategy_options={}),
            ],
            "PUT P/allowance": [_json(roots=[str(self.folder)], images=10**6, bytes=10**9)],
            "POST P/classes/rename": [_json(name="spare", to="spare")],
            "POST P/classes/merge": [_json(name="spare", into="red")],
            "POST P/classes/relabel": [_json(name="spare")],
            "DELETE P/classes/{name}": [Sample(path={"name": "spare"})],
            "POST P/images": [Sample(_PHOTO)],
            "POST P/images/matches": [_json(sha256=["0" * 64])],
            "POST P/imports": [
                _json(source=str(self.folder), id_prefix="in/", replace=True, copy=True, labels_from_folders=False),
                _json(items=[{"id": "named", "source": source}]),
            ],
            "POST P/vectors": [
                Sample({"json": {"ids": ["red/9.png"], "vectors": [_VECTOR]}, **identity}),
                Sample(_raw("application/x-npz", npz(ids=["red/9.png"], vectors=[_VECTOR])).sent | identity),
            ],
            "POST P/next-batch": [
                _json(**batch, added_after="2020-01-01T00:00:00Z", further_opinions=True),
                _json(**batch, strategy="rare-class", strategy_options={"target_class": "red"}),
            ],
            "POST P/grid": [_json(label="red", n=2, annotator="ann", lease_seconds=0.01, cursor="0")],
            "POST P/leases/renew": [_json(ids=["red/8.png"], annotator="ann", lease_seconds=1)],
            "POST P/leases/release": [_json(ids=["red/8.png"], annotator="ann")],
            "POST P/labels": [
                _json(annotator="ann", final=False, labels=[{"id": "red/1.png", "label": "red"}]),
                _json(labels=[{"id": "red/1.png", "labels": ["red"]}, {"id": "red/11.png", "skip": True}]),
                _raw("text/csv", csv),
            ],
            "POST P/label-imports": [
                *(_raw("application/octet-stream", file) for file in (csv, *self.zips)),
                _json(id="red/1.png", label="red", annotator="ann", source="human", unknown=[]),
                Sample({"json": [{"id": "red/1.png", "labels": ["red"]}]}),
                Sample({"json": [task | {"annotations": [annotation]}]}),
                _json(
                    annotations=[{"image_id": 1, "category_id": 1}],
                    categories=[{"id": 1, "name": "red"}],
                    images=[{"id": 1, "file_name": "red/1.png"}],
                ),
                Sample({"files": [("files", ("labels.csv", csv))]}),
            ],
            "POST P/label-issues/confirm": [_json(ids=["red/0.png"])],
            "POST P/predict": [*inputs, _json(ids=["x"], vectors=[_VECTOR])],
            "POST P/stream": inputs[1:],
            "POST P/detect": inputs,
            "POST P/search": [_json(text="red"), _json(id="red/0.png"), Sample(_PHOTO)],
            "POST P/models": [_json(learner="logistic", learner_options={"c": 1})],
            "PUT P/models/serving": [_json(version="latest")],
            "POST P/predictions": [_json(version=None, top_k=1)],
            "POST P/downloads": [_json(route="export", query={"format": "csv"})],
            "POST P/boxes": [
                _json(images=[{"id": "slide.png", "boxes": [box], "width": 96, "height": 96}]),
                _raw("application/xml", voc_xml("slide.png", _BOXES, (96, 96))),
            ],
            "POST P/detectors": [_json(method="pca", stumps=2, components=1, mirror=False, labels=["ring"])],
            "POST P/studies": [_json(title="t", classes=COLOURS, length=10, learner="auto", hide_names=True, seed=1)],
            "POST P/webhooks": [_json(url=self.subscriber, events=["import.done"])],
            "POST P/connections": [_json(connection="c", run="r")],
            "POST /tokens": [_json(role="annotator", name="n", project="default", annotator="ann", expires_in=60)],
            "POST /label-studio/{project}/predict": [
                _json(tasks=[task], project="1.2", label_config=label_form.new(COLOURS, multiple=False))
            ],
            "PUT /study/{key}/people/{person}": [_json(name="guest")],
            "GET /study/{key}/pictures/{position}": [Sample(path={"position": 0})],
            "GET /jobs/{id}": [Sample(path={"id": self.bulk})],
            "GET /folders": [Sample({"params": {"path": str(self.folder)}})],
            "GET P/predictions/{id}": [Sample({"params": {"format": f}}, {"id": self.bulk}) for f in ("csv", "jsonl")],
            "GET P/connections/notes": [Sample({"params": {"connection": "c"}})],
            "GET P/export/model": [Sample({"params": {"input": "vectors"}})],
            "GET P/export": [
                Sample({"params": {"format": name}})
                for name in ("csv", "jsonl", "label-studio", "cvat", "coco", "folders")
            ],
            **{f"DELETE P/{what}/{{id}}": by_path for what in ("images", "labels", "boxes")},
            **{f"DELETE P/{what}": by_query for what in ("images", "labels", "boxes", "label-issues/confirm")},
            **{f"GET P/{what}": by_query for what in ("labels", "duplicates/members")},
        }

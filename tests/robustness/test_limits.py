"""Input past each stated limit is refused by name, early and in little memory; input within one is not held whole."""

import io
import json
import re
import socket
import struct
import zipfile
from contextlib import closing, suppress
from functools import partial
from http.client import HTTPResponse
from itertools import repeat

import httpx
import numpy as np
import pytest
from PIL import Image

from tests.support.client import npz, ok, refusal
from tests.support.deployment import TOKEN
from tests.support.files import png
from tests.support.palette import blobs, encoded, picture
from whichnext.services.coordinator.api import bodies
from whichnext.shared.limits import MIB

FORM = {"Content-Type": "multipart/form-data; boundary=b"}
NPZ = {"Content-Type": "application/x-npz"}
CSV = {"Content-Type": "text/csv"}
XML = {"Content-Type": "application/xml"}
END = b"--b--\r\n"
ZEROS = bytes(MIB)
BOX = {"label": "a", "left": 0, "top": 0, "right": 9, "bottom": 9}
LAUGHS = "<!DOCTYPE a [<!ENTITY e0 'ha'>" + "".join(f"<!ENTITY e{n + 1} '{f'&e{n};' * 10}'>" for n in range(12)) + "]>"


@pytest.fixture(scope="module")
def project(capped):
    project = capped.project(classes=list("abc"), encoder="external")
    project.add(*blobs(4))
    project.label(["a/0", "b/0"])
    project.predict(ids=["a/1"])
    return project


def part(name):
    return f'--b\r\nContent-Disposition: form-data; name="files"; filename="{name}"\r\n\r\n'.encode()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    """Each member is given in pieces."""
    with zipfile.ZipFile(file := io.BytesIO(), "w", method, compresslevel=1) as archive:
        for name, pieces in members.items():
            with archive.open(name, "w") as member:
                member.writelines(pieces)
    return file.getvalue()


def header(kind, *shape):
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), {"descr": kind, "fortran_order": False, "shape": shape})
    return file.getvalue()


def arrays(ids=None, vectors=None, **how):
    return zipped(
        {"ids.npy": ids or [header("<U1", 1), b"x\0\0\0"], "vectors.npy": vectors or [header("<f4", 1, 0)]}, **how
    )


def of_many_files(count):
    """A zip whose directory lists one file that many times."""
    one = zipped({"ids.npy": []})
    start, end = one.index(b"PK\x01\x02"), one.index(b"PK\x05\x06")
    return (
        one[:start]
        + one[start:end] * count
        + one[end : end + 12]
        + struct.pack("<IIH", (end - start) * count, start, 0)
    )


def sent_until_answered(project, head, pieces):
    """The answer, and how many MiB of the pieces had left when it was there."""
    url, sent = httpx.URL(project.url), 0
    with socket.create_connection((url.host, url.port), timeout=60) as connection:
        connection.sendall(head)
        for piece in pieces:
            with suppress(ConnectionError):
                connection.sendall(piece)
            sent += len(piece)
            with closing(connection.dup()) as peek, suppress(BlockingIOError):
                peek.setblocking(False)
                if peek.recv(1, socket.MSG_PEEK):
                    break
        connection.settimeout(60)
        with closing(HTTPResponse(connection)) as answer:
            answer.begin()
            return httpx.Response(answer.status, headers=answer.getheaders(), content=answer.read()), sent / MIB


def chunked(project, route, headers, pieces):
    lines = {"Host": "localhost", "Authorization": f"Bearer {TOKEN}", "Transfer-Encoding": "chunked", **headers}
    head = f"POST /projects/{project.name}/{route} HTTP/1.1\r\n" + "".join(f"{k}: {v}\r\n" for k, v in lines.items())
    return sent_until_answered(project, f"{head}\r\n".encode(), (b"%x\r\n%s\r\n" % (len(one), one) for one in pieces))


@pytest.mark.parametrize(
    ("route", "headers", "pieces", "status", "named", "mib"),
    [
        ("images", FORM, [part("x"), *repeat(ZEROS, 900)], 413, "512 MiB", 512),
        ("vectors", NPZ, [ZEROS] * 900, 413, "512 MiB", 512),
        ("label-imports", CSV, [ZEROS] * 900, 413, "512 MiB", 512),
        ("labels", {}, [ZEROS] * 900, 413, "32 MiB", 32),
        ("images", FORM, [(part("x") + b"x\r\n") * 10_000] * 100, 413, "1000", 1),
        ("images", FORM, [b"--b\r\nContent-Disposition: ", *repeat(b"x" * MIB, 900)], 400, "header", 1),
        ("labels", FORM, [part("x"), *repeat(ZEROS, 900)], 422, "does not take", 0),
    ],
    ids=["file", "npz", "labels", "json", "a million parts", "a part's header", "a form for JSON"],
)
def test_a_body_without_a_length_is_cut_off_at_its_limit(capped, project, route, headers, pieces, status, named, mib):
    with capped.within(60):
        response, sent = chunked(project, route, headers, pieces)
    assert named in refusal(response, status)
    assert mib <= sent < mib + 32  # the two sockets' buffers hold some


def test_a_client_that_sends_for_ever_gets_its_refusal(project):
    assert "32 MiB" in refusal(project.post("labels", content=repeat(ZEROS)), 413)


@pytest.mark.parametrize(
    ("start", "piece"), [(b"GET /", b"x"), (b"GET / HTTP/1.1\r\nA: ", b"x"), (b"GET / HTTP/1.1\r\n", b"A: b\r\n")]
)
def test_a_url_or_headers_without_an_end_are_cut_off(capped, project, start, piece):
    with capped.within(20):
        response, sent = sent_until_answered(project, start, repeat(piece * MIB, 100))
    assert "64 KiB" in refusal(response, 431)
    assert sent < 32
    assert "64 KiB" in refusal(project.get("images", headers={"A": "x" * 2**16}), 431)
    ok(project.get("images", headers={"A": "x" * 60_000}))


@pytest.fixture
def refuses(capped, project):
    """Checks that a body gets this status, with these words, before it has grown in memory."""

    def check(route, headers, body, status, named):
        with capped.within(150):
            assert named in refusal(project.post(route, content=body, headers=headers), status)

    return check


def test_an_npz_is_judged_by_its_headers_and_not_trusted(refuses):
    refuse = partial(refuses, "vectors", NPZ)
    refuse(arrays(vectors=[header("<f4", 2**17, 1040), *[ZEROS] * 520]), 413, "512 MiB")
    refuse(arrays(vectors=[header("<f8", 10**5, 10**5)]), 413, "512 MiB")
    refuse(arrays(vectors=[header("<f4", 10**12, 0)]), 413, "200000")
    refuse(arrays(ids=[header("<U100000000", 1)]), 413, "1,024")
    refuse(arrays(vectors=[header("<f4", 10**5, 1000)]), 422, "not a readable")
    refuse(arrays(vectors=[header("<f4", 0, 10**30)]), 422, "not a readable")
    refuse(arrays(ids=[header("<U1", 1), b"\xff" * 4]), 422, "not a readable")
    refuse(arrays(ids=[b"\x93NUMPY\x02\0\0\0\0\x10", *[ZEROS] * 256]), 422, "header")
    refuse(npz(ids=np.array([{}]), vectors=[[1.0]]), 422, "object")
    refuse(arrays(method=zipfile.ZIP_BZIP2), 422, "deflate")
    refuse(of_many_files(10**6), 413, "32 MiB")


def test_a_zip_of_labels_cannot_fill_the_memory(refuses):
    refuse, elements = partial(refuses, "label-imports", {}), b"<a/>".ljust(64) * 2**14
    refuse(of_many_files(10**6), 413, "32 MiB")
    refuse(zipped({"labels.csv": [ZEROS] * 513}), 413, "512 MiB")
    refuse(zipped({"labels.csv": [b"x"]}, zipfile.ZIP_LZMA), 422, "deflate")
    refuse(zipped({"labels.csv": [b"id,label\n", *[b"," * MIB] * 200]}), 413, "8 MiB")
    refuse(zipped({"annotations.xml": [b"<annotations><image>", *[elements] * 200]}), 413, "8 MiB")


def test_a_file_of_labels_cannot_fill_the_memory(refuses):
    refuse = partial(refuses, "label-imports", {})
    refuse(f"{LAUGHS}<annotations>&e12;</annotations>", 422, "plain XML")
    refuse(b'{"info":' + b"[" * MIB, 413, "32")
    refuse(b'[{"data":[' + b"0," * 30 * MIB + b"0]}]", 413, "8 MiB")
    refuse(b'{"id":[' + b"0," * 30 * MIB + b"0]}", 413, "8 MiB")
    refuses("labels", CSV, b"id,label\n" + b"x,a\n" * 200_001, 413, "200,000")


def test_a_file_of_boxes_cannot_fill_the_memory(refuses):
    refuse = partial(refuses, "boxes", XML)
    refuse(f"{LAUGHS}<annotation>&e12;</annotation>", 422, "XML")
    refuse(b"<annotation>" + b"<a/>" * 4 * 10**6 + b"</annotation>", 422, "1,000,000")
    refuse(b"<annotation>" + b" " * 16 * MIB + b"</annotation>", 422, "16 MiB")


def test_json_of_tiny_elements_or_of_many_faults_cannot_fill_the_memory(refuses):
    refuses("vectors", {}, b'{"ids":["x"],"vectors":[[' + b"0," * 15 * MIB + b"0]]}", 413, "4,000,000")
    refuses("predict", {}, b'{"vectors":[' + b"[]," * 10 * MIB + b"[]]}", 413, "4,000,000")
    refuses("labels", {}, b'{"labels":[{"id":"x","labels":[' + b"null," * 3 * MIB + b"0]}]}", 422, "labels.0")
    refuses("labels", {}, json.dumps(dict.fromkeys(range(500_000))), 422, "500,000 fields")
    refuses("labels", {}, b"[" * MIB, 422, "recursion limit")


def test_every_collection_in_a_request_stops_at_its_first_fault():
    def careless(node):
        if isinstance(node, dict):
            members = node.get("items_schema") or node.get("values_schema") or {}
            if node.get("type") in ("list", "dict") and not node.get("fail_fast") and members.get("type") != "any":
                yield node
            node = [] if node.get("type") == "json-or-python" else list(node.values())  # any JSON passes that
        if isinstance(node, list):
            yield from (found for child in node for found in careless(child))

    assert len(bodies.MODELS) > 25
    assert not [name for name, model in bodies.MODELS.items() if any(careless(model.__pydantic_core_schema__))]


@pytest.mark.parametrize(
    ("request_line", "body", "named"),
    [
        ("POST vectors", {"ids": ["x"] * 200_001, "vectors": [[]] * 200_001}, "200000"),
        ("POST labels", {"labels": [{"id": "x", "skip": True}] * 20_001}, "20000"),
        ("POST imports", {"items": [{"id": "x", "source": "x"}] * 20_001}, "20000"),
        ("POST predict", {"ids": ["x"] * 10_001}, "10000"),
        ("POST predict", {"sources": ["x"] * 1001}, "1000"),
        ("POST next-batch", {"n": 1001}, "1000"),
        ("POST next-batch", {"annotator": "x" * 201}, "200"),
        ("POST next-batch", {"lease_seconds": 31 * 86400}, "2592000"),
        ("GET images?limit=1001", None, "1000"),
        ("POST audits", {"n": 20_001}, "20000"),
        ("POST audits/1/extend", {"n": 20_001}, "20000"),
        ("POST search?limit=201", {"id": "a/0"}, "200"),
        ("POST grid", {"n": 201}, "200"),
        ("POST boxes", {"images": [{"id": "x", "boxes": [BOX] * 20_001}]}, "20000"),
        ("POST boxes", {"images": [{"id": "x", "boxes": []}] * 1001}, "1000"),
        (
            "POST boxes",
            {"images": [{"id": "x", "boxes": [{}] * 500}] * 999 + [{"id": "x", "boxes": [{}] * 501}]},
            "500000",
        ),
        ("POST studies", {"length": 301}, "300"),
        ("POST detectors", {"labels": ["x"] * 21}, "20"),
        ("PUT allowance", {"roots": ["x"] * 101}, "100"),
        ("PUT", {"classes": [str(number) for number in range(998)]}, "1000"),
        ("PUT", {"rules": ["x"] * 1001}, "1000"),
        ("PUT", {"rules": ["x" * 2001]}, "2000"),
        ("PUT", {"opinions": 10}, "9"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_more_than_a_limit_is_refused_by_its_number(capped, project, request_line, body, named):
    method, _, route = request_line.partition(" ")
    with capped.within(100):
        response = project.request(method, route or project.url, json=body)
    assert response.status_code in (413, 422)
    assert re.search(rf"\b{named}\b", response.json()["detail"].replace(",", ""))


def test_too_many_scores_or_dimensions_are_refused(capped):
    project = capped.project(classes=[str(number) for number in range(201)], encoder="external")
    assert "100000" in refusal(
        project.post("vectors", content=npz(ids=["x"], vectors=np.ones((1, 100_001))), headers=NPZ), 422
    )
    project.add(*blobs(1, "01"))
    project.label(["0/0", "1/0"])
    assert "2000000" in refusal(project.post("predict", json={"ids": ["0/0"] * 10_000}), 413)


def test_a_file_past_a_limit_fails_alone_and_is_never_decoded(capped):
    project, row = capped.project(), bytes(2000)
    past = {
        "pixels": ("220,000,000", png(16_000, 16_000, 1, 0, [row] * 16_000)),
        "claimed": ("220,000,000", png(2**31 - 1, 2**31 - 1, 8, 0, [])),
        "thin": ("1,000,000", png(1, 200_000_000, 8, 0, [])),
        "x" * 1025: ("1,024", picture("red")),
        "語" * 867: ("2,600", picture("red")),
    }
    body = [piece for name, (_, data) in past.items() for piece in (part(name), data, b"\r\n")]
    body += [part("bytes"), *[ZEROS] * 256, b"x\r\n", part("good"), picture("red"), b"\r\n", END]
    with capped.within(60):
        *bad, good = ok(project.post("images", content=iter(body), headers=FORM))["items"]
    assert good["status"] == "added"
    for item, named in zip(bad, [*(named for named, _ in past.values()), "256 MiB"], strict=True):
        assert named in item["error"]


def test_a_file_on_the_server_past_its_limit_is_not_read(capped):
    project = capped.project()
    for name, size in (("big.jpg", 256 * MIB), ("big.onnx", 1024 * MIB)):
        with (capped.root / name).open("wb") as file:
            file.truncate(size + 1)
    detector = {"encoder": "objects", "encoder_options": {"detector": str(capped.root / "big.onnx")}}
    with capped.within(60):
        assert "256 MiB" in project.import_files(source=str(capped.root))["errors"][0]["error"]
        assert "1024 MiB" in refusal(project.put(project.url, json=detector), 413)


def test_an_upload_of_many_files_just_within_the_limit_is_not_held_in_memory(capped):
    project, photo = capped.project(encoder="external"), encoded(Image.new("L", (1024, 520)), "BMP")
    body = [piece for number in range(1000) for piece in (part(number), photo, b"\r\n")]
    assert 500 * MIB < sum(map(len, body)) < 512 * MIB
    with capped.within(60):
        items = ok(project.post("images", content=iter([*body, END]), headers=FORM | {"Idempotency-Key": "k"}))["items"]
    assert [item["status"] for item in items] == ["added"] * 1000


def test_vectors_just_within_the_limit_are_held_at_most_once(capped):
    project, row = capped.project(encoder="external"), np.ones(65_536, "<f4").tobytes()
    ids = [header("<i8", 2000), np.arange(2000, dtype="<i8").tobytes()]
    body = arrays(ids, [header("<f4", 2000, 65_536), *[row] * 2000])
    with capped.within(500 + 100):  # the pages of a mapped file count as resident
        items = ok(project.post("vectors", content=body, headers=NPZ))["items"]
    assert [item["status"] for item in items] == ["added"] * 2000
    ok(project.delete(project.url))

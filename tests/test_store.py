"""One contract for the store in a folder and on S3, and what S3 adds to it."""

import os
import socket
import time
from functools import partial

import numpy as np
import psutil
import pytest

from tests.support.client import until
from whichnext.shared import array_files
from whichnext.shared.errors import Invalid, Unavailable
from whichnext.shared.local_copies import LocalCopies
from whichnext.shared.s3 import S3Path, check_credentials
from whichnext.shared.s3_store import S3Store
from whichnext.shared.store import Absent, Damaged, Store
from whichnext.shared.vector_table import VectorReader, VectorTable

MATRIX = np.arange(6000, dtype=np.float16).reshape(100, 60)


def on_s3(url, cache, most_bytes=10**9):
    return S3Store(S3Path.parse(url), LocalCopies(cache, most_bytes), fresh_seconds=0)


def files_in(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    return Store(tmp_path) if request.param == "folder" else on_s3(request.getfixturevalue("s3").url(), tmp_path)


def test_what_is_put_comes_back_whole_in_part_and_in_pieces(store):
    large = np.random.default_rng(0).bytes(17 * 2**20)
    store.put("a/small", b"12345")
    store.put("a/empty", b"")
    store.put_chunks("a/large", (large[at : at + 2**20] for at in range(0, len(large), 2**20)))
    assert [store.get("a/small"), store.get("a/small", 2), store.get("a/small", 99)] == [b"12345", b"12", b"12345"]
    assert store.get("a/empty") == b""
    size, chunks = store.stream("a/large")
    assert (size, b"".join(chunks)) == (len(large), large)
    assert store.local("a/small").read_bytes() == b"12345"


def test_arrays_come_back(store):
    store.put_matrix("a/matrix", MATRIX)
    store.put_arrays("a/arrays", {"m": MATRIX.T}, {"note": "é"})
    arrays, notes = store.get_arrays("a/arrays")
    assert np.array_equal(store.map_matrix("a/matrix"), MATRIX)
    assert np.array_equal(arrays["m"], MATRIX.T) and notes == {"note": "é"}


def test_a_missing_file_is_named(store):
    store.put("a/there", b"1")
    for read in (store.get, store.stream, store.local, store.map_matrix, store.get_arrays):
        with pytest.raises(Absent, match="no file a/gone"):
            read("a/gone")
    assert not store.has("a/gone") and not store.renew("a/gone")
    assert store.missing(["a/gone", "a/there", "b/gone"]) == ["a/gone", "b/gone"]
    store.delete("a/gone")


def test_a_write_that_breaks_off_leaves_nothing(store):
    def chunks():
        yield from [b"1", b"2", b"3"]
        raise Invalid("broken")

    with pytest.raises(Invalid, match="broken"):
        store.put_chunks("a/file", chunks())
    assert list(store.older_than("a", 0)) == []


@pytest.mark.parametrize("key", ["../a", "a/../b", "/a", "a//b", "", "a\\b"])
def test_a_key_cannot_leave_the_store(store, key):
    for call in (store.has, store.get, store.local, store.delete, store.delete_folder):
        with pytest.raises(Invalid):
            call(key)


def test_a_renewed_file_starts_its_grace_period_again(store):
    for key in ("a/old", "a/b/renewed", "ab/other"):
        store.put(key, key.encode())
    assert list(store.older_than("a", 60)) == []
    time.sleep(3)  # S3 tells the time in whole seconds
    assert store.renew("a/b/renewed")
    assert list(store.older_than("a", 2.5)) == ["a/old"]
    store.delete("a/old", "a/b/renewed", unless_newer_than=2.5)
    assert list(store.older_than("a", 0)) == ["a/b/renewed"]
    assert store.get("a/b/renewed") == b"a/b/renewed"


def test_deleting_leaves_nothing_on_this_machine_and_spares_the_neighbours(store, tmp_path):
    for key in ("p/1/a/one", "p/1/two", "p/12/kept", "p/2/single", "p/2/discarded"):
        store.put_matrix(key, MATRIX)
        store.local(key)
    assert store.delete_folder("p/1") and store.delete_folder("p/never")
    store.delete("p/2/single")
    store.discard("p/2/discarded")
    until(lambda: files_in(tmp_path) == ["kept"])
    assert list(store.older_than("p", 0)) == ["p/12/kept"]


def test_copies_used_longest_ago_make_room(s3, tmp_path):
    store = on_s3(s3.url(), tmp_path, most_bytes=2.5 * MATRIX.nbytes)
    for name in "abc":
        store.put_matrix(f"v/{name}", MATRIX)
    for name in "abac":
        assert np.array_equal(store.map_matrix(f"v/{name}"), MATRIX)
        time.sleep(0.02)
    assert files_in(tmp_path) == ["a", "c"]


def test_a_worker_drops_its_copies_of_what_another_process_deleted(s3, tmp_path):
    url = s3.url()
    worker, coordinator = on_s3(url, tmp_path / "worker"), on_s3(url, tmp_path / "coordinator")
    for key in ("projects/1/vectors/erased", "projects/2/vectors/kept"):
        coordinator.put_matrix(key, MATRIX)
        worker.map_matrix(key)
    coordinator.delete_folder("projects/1")
    assert files_in(tmp_path) == ["erased", "kept"]
    worker.prune()
    assert files_in(tmp_path) == ["kept"]


@pytest.mark.parametrize(
    "variables", [{}, {"AWS_ACCESS_KEY_ID": "a"}, {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}]
)
def test_missing_credentials_are_named(variables):
    with pytest.raises(Unavailable, match="Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"):
        check_credentials(variables)


def test_a_wrong_secret_or_a_dead_server_is_never_taken_for_a_missing_file(s3, tmp_path, monkeypatch):
    store = on_s3(s3.url(), tmp_path)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(Unavailable, match="refuses access"):
        store.has("a/file")
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{unheard.getsockname()[1]}")
        with pytest.raises(Unavailable, match="AWS_ENDPOINT_URL") as raised:
            store.get("a/file")
    assert not isinstance(raised.value, Absent)


@pytest.mark.parametrize("length", [0, 5, 60, 5000, -1])
def test_a_file_that_was_cut_short_is_told_by_its_header_and_refused_by_its_reader(store, length):
    store.put_matrix("a/matrix", MATRIX)
    store.put_arrays("a/arrays", {f"array {number}": MATRIX[number] for number in range(100)}, {})
    for key, read in (("a/matrix", store.map_matrix), ("a/arrays", store.get_arrays)):
        assert array_files.is_whole(dict(store.sizes("a"))[key], partial(store.get, key))
        store.put(key, store.get(key)[:length])
        assert not array_files.is_whole(dict(store.sizes("a"))[key], partial(store.get, key))
        with pytest.raises(Damaged, match=key):
            read(key)


def test_small_shards_hold_no_file_open(tmp_path):
    (store := Store(tmp_path)).put_matrix("a/small", MATRIX)
    kept = store.map_matrix("a/small")
    assert not [file for file in psutil.Process().open_files() if str(tmp_path) in file.path]
    assert np.array_equal(kept, MATRIX)


def test_a_local_copy_that_was_cut_short_is_fetched_again_even_while_it_is_mapped(s3, tmp_path):
    store, rows = on_s3(s3.url(), tmp_path), np.arange(100)
    store.put_matrix(key := "projects/1/vectors/shard", large := np.tile(MATRIX, 50))
    reader, table = VectorReader(store), VectorTable(dimensions=3000, rows=100, starts=[0], keys=[key])
    reader.read(table, rows)
    os.truncate(store.local(key), 200)
    assert np.array_equal(reader.read(table, rows), large)
    os.truncate(store.local(key), 200)
    assert store.local(key).read_bytes() == store.get(key)

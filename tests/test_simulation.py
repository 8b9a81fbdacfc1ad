import csv
import gzip

import numpy as np
import pytest

from tests.support.deployment import run
from tests.support.files import write
from tests.support.palette import PALETTE, blobs, pictures, tagged, tags_of, truth
from whichnext.cli.simulating import Experiment, simulate
from whichnext.shared.errors import Invalid
from whichnext.shared.settings import Settings
from whichnext.simulation.labelled_files import labelled_files
from whichnext.simulation.scoring import labels_to_reach, score, score_tags
from whichnext.simulation.table import read_table
from whichnext.simulation.trial import draw_trial


def read(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_a_gzipped_table_gives_curves_and_a_self_contained_report(tmp_path):
    ids, vectors = blobs(40, ["<b>", "=b", "$c^$"], spread=0.8)
    lines = [",".join([truth(name), *map(str, vector)]) for name, vector in zip(ids, vectors, strict=True)]
    (tmp_path / "set.csv.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    options = "--strategy", "auto,vote-margin:committee_size=3,random", "--batch", 4, "--budget", 14, "--seeds", 2
    result = run("simulate", tmp_path / "set.csv.gz", *options, "--start-per-class", 1, "--out", tmp_path / "out")
    assert result.returncode == 0, result.stderr
    curves = read(tmp_path / "out/curves.csv")
    assert list(curves[0]) == ["strategy", "seed", "labels", "accuracy", "map"]
    assert [row["labels"] for row in curves] == ["3", "7", "11", "14"] * 6
    assert len({row["accuracy"] for row in curves if (row["seed"], row["labels"]) == ("0", "3")}) == 1, (
        "one start for all"
    )
    assert float(curves[3]["accuracy"]) > 0.8
    assert sum(int(row["count"]) for row in read(tmp_path / "out/confusion.csv")) == 3 * 2 * 34
    assert {row["class"] for row in read(tmp_path / "out/classes.csv")} == {"<b>", "'=b", "$c^$"}
    page = (tmp_path / "out/report.html").read_text()
    assert page.count("src=") == page.count('src="data:image/png') == 5
    assert ("<b>" in page, "&lt;b&gt;" in page, "Labels saved against random" in page) == (False, True, True)


def test_class_folders_are_embedded_once_and_the_rest_of_the_pool_can_be_the_test(tmp_path):
    folder = write(tmp_path / "set", {**pictures(6), "red/broken.png": b"x", "stray.png": b"x"})
    settings, before = Settings(cache=tmp_path / "cache", encoder="palette"), PALETTE.encoded
    for names in (True, False):
        simulate(
            settings,
            folder,
            None,
            {"use_names": names},
            Experiment(["auto"], "auto", 3, None, 1, test_share=0),
            tmp_path,
        )
        assert [row["labels"] for row in read(tmp_path / "curves.csv")] == ["0", "3", "6", "9"][not names :]
        assert sum(int(row["count"]) for row in read(tmp_path / "confusion.csv")) == 9
    assert PALETTE.encoded - before == 18


def test_a_trial_keeps_its_test_items_apart_and_its_oracle_errs_as_told():
    labels = np.repeat(range(4), 500)
    trial = draw_trial(labels, 1, start_per_class=2, noise=0.1)
    assert sorted([*trial.pool, *trial.test]) == list(range(2000))
    assert (np.bincount(labels[trial.test]).tolist(), np.bincount(labels[trial.start]).tolist()) == ([140] * 4, [2] * 4)
    assert set(trial.start) <= set(trial.pool)
    assert 0.08 < np.mean(trial.answers != labels) < 0.12


def test_scores_by_hand():
    found = score(
        0, np.array([0, 0, 0, 1]), np.array([[0.95, 0.05, 0], [0.75, 0.25, 0], [0.25, 0.75, 0], [0.45, 0.55, 0]])
    )
    assert (found.accuracy, found.balanced_accuracy, found.map) == pytest.approx((3 / 4, 5 / 6, (11 / 12 + 1 / 2) / 2))
    assert found.calibration_error == pytest.approx((0.05 + 0.5 + 0.45) / 4)
    assert found.confusion.tolist() == [[2, 1, 0], [0, 1, 0], [0, 0, 0]]
    curve = np.array([10, 20, 30, 40]), np.array([0.5, 0.7, 0.6, 0.9])
    assert [labels_to_reach(*curve, target) for target in (0.4, 0.6, 0.8, 0.95)] == pytest.approx([10, 15, 35, None])


@pytest.mark.parametrize(
    "text",
    [
        "label,x,y\na,1.5,2\nb,3,-4\n",
        "a,1.5,2\nb,3,-4",
        "\ufeffX;Y;Class\r\n1,5;2;a\r\n;;\r\n3;-4; b \r\n",
        "My features\n\nkind\tx\ty\na\t1.5\t2\nb\t3\t-4\n",
        ",label,0,1\n0,a,1.5,2\n1,b,3,-4\n",
        "y,0,1\na,1.5,2\nb,3,-4\n",
        "label,x,file,y\na,1.5,one.jpg,2\nb,3,two.jpg,-4\n",
        'id,label,x,y,\nf1,a,"1.5", 2,\nf2,b,3,-4e0,\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    table = read_table(tmp_path / "t.csv")
    assert (table.classes, table.labels.tolist(), table.vectors.tolist()) == (["a", "b"], [0, 1], [[1.5, 2], [3, -4]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("label,x\na,1\nb,n/a\n", "line 3, column 2"),
        ("label,x\na,1\nb,nan\n", "line 3, column 2"),
        ('label;x\na;"1,234"\nb;2\n', "'1,234' is not a plain number"),
        ("label,x,y\na,1,2\nb,3\nb,3,4\n", "line 3"),
        ("label,x,y\n,1,2\nb,3,4\n", "label is empty"),
        ("label,x\na,1\na,2\n", "1 classes"),
        ("", "needs rows"),
        ("label,x\na,1\nb,2\nTotal,3\n", "line 4: 'Total' looks like a summary"),
    ],
)
def test_a_bad_table_names_its_cause(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(Invalid, match=cause):
        read_table(tmp_path / "t.csv")


def test_spellings_of_one_label_are_one_class(tmp_path):
    (tmp_path / "t.csv").write_bytes("label,x\ncafé,1\nCAFE\u0301 ,2\ntea,3\n".encode())
    assert read_table(tmp_path / "t.csv").labels.tolist() == [0, 0, 1]


def test_tags_are_simulated_from_a_table(tmp_path):
    ids, vectors = tagged(150)
    lines = [",".join(["|".join(tags_of(name)), *map(str, vector)]) for name, vector in zip(ids, vectors, strict=True)]
    (tmp_path / "set.csv").write_text("\n".join([",".join(["tags", *map(str, range(16))]), *lines]))
    options = "--task", "multi", "--batch", 10, "--budget", 30, "--seeds", 1, "--out", tmp_path / "out"
    result = run("simulate", tmp_path / "set.csv", *options)
    assert result.returncode == 0, result.stderr
    last = read(tmp_path / "out/curves.csv")[2]
    assert (last["strategy"], last["labels"], float(last["f1"]) > 0.9) == ("auto", "30", True)
    assert [row["class"] for row in read(tmp_path / "out/classes.csv")] == list("abc") * 2
    assert "cannot serve" in run("simulate", tmp_path / "set.csv", *options, "--strategy", "hyperplane").stderr


@pytest.mark.parametrize(
    "text",
    [
        "file,tags,split\nx/a.png,red|blue,train\nx/b.png,,test",
        "My photos\nSplit;Tags;File\ntrain;Red, blue;x\\a.png\n;;\nTest;[];x\\b.png",
        "file,tags,split\nx/a.png,red blue,train\nx/b.png,,test",
        "file,label,split\nx/a.png,red,train\nx/a.png,blue,train\nx/b.png,,test",
        """file,tags,split\nx/a.png,"['red', 'blue']",train\nx/b.png,[],test""",
    ],
)
def test_a_list_of_files_and_tags_as_people_write_it(tmp_path, text):
    write(tmp_path, {"x/a.png": b"", "x/b.png": b"", "labels.csv": text.encode()})
    found = labelled_files(tmp_path, tagged=True)
    assert {name: [*map(str.lower, tags)] for name, tags in found.answers.items()} == {
        "x/a.png": ["red", "blue"],
        "x/b.png": [],
    }
    assert (found.test, found.files["x/a.png"]) == ({"x/b.png"}, tmp_path / "x/a.png")


@pytest.mark.parametrize("tagged", [False, True])
def test_the_names_of_files_are_not_taken_for_their_labels(tmp_path, tagged):
    (tmp_path / "a.png").touch()
    (tmp_path / "list.csv").write_text("file,split\na.png,train\n")
    with pytest.raises(Invalid, match="no column of labels"):
        labelled_files(tmp_path / "list.csv", tagged=tagged)


def test_the_scores_of_tags_by_hand():
    truth = np.array([[1, 1, 0], [1, 0, 0], [0, 1, 0]], bool)
    given = np.array([[1, 0, 1], [1, 0, 0], [1, 0, 0]], bool)
    found = score_tags(0, truth, given.astype(float), given)
    assert (found.precision, found.recall, found.f1) == pytest.approx((1 / 3, 1 / 2, 0.4))
    assert (found.recalled, found.accuracy) == (1, pytest.approx(1 / 3))

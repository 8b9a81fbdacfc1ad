"""`kill -9` at random moments. `benchmarks/kills.py` does ten times as many."""

import random
import sqlite3
from contextlib import closing

from benchmarks import kills
from tests.support.forked import PHASES
from whichnext.shared import store


def test_twenty_kills_lose_nothing_and_double_nothing(tmp_path, postgres_cluster):
    report = kills.run(tmp_path, postgres_cluster, 20)
    assert (report["kills"], report["faults"]) == (20, [])
    assert report["under way at a kill"].keys() >= PHASES.keys()


def test_the_check_notices_a_lost_label_a_doubled_one_a_forgotten_key_and_other_bytes(tmp_path):
    trial = kills.Trial(tmp_path / "trial", None, None, random.Random(0))
    while len(trial.hits) < 2 or len(trial.ledger.labels) < 3:
        trial.kill_during("labelling")
    assert trial.faults() == []
    lost, doubled, *_ = trial.ledger.labels
    with closing(sqlite3.connect(trial.folder / "data" / "whichnext.db")) as database, database:
        database.execute("UPDATE images SET answer = 0, class_id = NULL WHERE name = ?", [lost])
        columns = "project_id, image_id, annotator, kind, label, round, created_at"
        events = f"SELECT {columns} FROM label_events WHERE image_id = (SELECT id FROM images WHERE name = ?)"
        database.execute(f"INSERT INTO label_events ({columns}) {events}", [doubled])
        database.execute("DELETE FROM receipts")
    first, *_, last = (one for one in trial.ledger.answered if one[0][0] == "images")
    trial.ledger.answered = [last]  # repeating the first would mend its file
    content = next(iter(first[0][1].values()))
    next(trial.folder.glob(f"data/store/**/{store.digest(content)}")).write_bytes(b"other")
    faults = "\n".join(trial.faults())
    for expected in (f"label of {lost} is lost", f"history of {doubled}", "got another answer", "bytes of"):
        assert expected in faults

import csv
import subprocess
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def test_tensorboards_own_reader_finds_the_metrics_of_a_run_and_its_resumption(tmp_path: Path) -> None:
    train = ["roost", "train", "--episodes=4", "--steps=3000", "--warm-start=2", "--workers=1", "--tensorboard=runs/a"]
    for more in ([], ["--resume"]):
        subprocess.run([*train, *more], cwd=tmp_path, check=True)
    with open(tmp_path / "policy.metrics.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    events = EventAccumulator(str(tmp_path / "runs" / "a")).Reload()
    assert set(events.Tags()["scalars"]) == rows[0].keys() - {"steps"}
    for tag in events.Tags()["scalars"]:
        assert [event.step for event in events.Scalars(tag)] == [int(row["steps"]) for row in rows]
        assert [event.value for event in events.Scalars(tag)] == pytest.approx(
            [float(row[tag]) for row in rows], abs=0.01
        )

"""The audit accepts the real roost's schedules, and refuses spoilt ones."""

import csv
from collections.abc import Callable
from pathlib import Path

import pytest

import audit_policies
import drawn
import workloads
from workloads import Summary, Workload

Rows = list[dict[str, str]]
Played = tuple[Summary, Workload, Path]


@pytest.fixture
def played(tmp_path: Path) -> Played:
    workload = drawn.mixed(tmp_path)
    results = workloads.evaluate(["packer"], [*workload.flags(), "--schedule", str(tmp_path)])
    return results["packer"], workload, tmp_path


def read(path: Path) -> Rows:
    return list(csv.DictReader(path.read_text().splitlines()))


def test_the_drawn_workload_reaches_pairs_types_and_spread_gangs(played: Played) -> None:
    scores = audit_policies.verify(*played)
    assert scores["paired"] > 0
    assert scores["late"] > 0
    nodes = [{gpu.split(":")[0] for gpu in row["gpus"].split()} for row in read(played[2] / "packer/0.csv")]
    assert {node.split("-")[0] for held in nodes for node in held} == set(drawn.TYPES)
    assert any(len(held) > 1 for held in nodes)


def shift(row: dict[str, str], **seconds: float) -> None:
    row.update({column: str(float(row[column]) + by) for column, by in seconds.items()})


def crowd(rows: Rows) -> None:
    for row in rows:
        row["gpus"] = row["gpus"].replace("p100", "v100").replace("k80", "v100")


def stop(rows: Rows) -> None:
    middle = str((float(rows[0]["start"]) + float(rows[0]["end"])) / 2)
    rows.append(rows[0] | {"start": middle})
    rows[0]["end"] = middle


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda rows: rows.pop(), "does not hold exactly the trace's jobs"),
        (lambda rows: shift(rows[0], end=-5), "j0 did .* steps"),
        (lambda rows: shift(rows[0], start=-9999, end=-9999), "j0 starts before it is submitted"),
        (lambda rows: rows[0].update(gpus="v100-7:0"), "j0 asks for"),
        (crowd, "overbook|cannot share"),
        (stop, "j0 is stopped"),
    ],
)
def test_a_spoilt_schedule_fails(played: Played, spoil: Callable[[Rows], object], reason: str) -> None:
    path = played[2] / "packer/0.csv"
    rows = read(path)
    spoil(rows)
    path.write_text("\n".join(",".join(cells) for cells in [rows[0].keys(), *(row.values() for row in rows)]))
    with pytest.raises(SystemExit, match=f"packer/0.csv: .*({reason})"):
        audit_policies.verify(*played)


@pytest.mark.parametrize(("figure", "error"), [("cost", 1e-4), ("late", 1), ("stops", 1)])
def test_a_misreported_figure_fails(played: Played, figure: str, error: float) -> None:
    played[0][figure] = played[0].get(figure, 0) + error
    with pytest.raises(SystemExit, match=f"packer: {figure} is"):
        audit_policies.verify(*played)


@pytest.fixture
def with_stops(tmp_path: Path) -> Played:
    workload = drawn.mixed(tmp_path)
    results = workloads.evaluate(["packer"], [*workload.flags(), "--restart", "2m", "--schedule", str(tmp_path)])
    return results["packer"], workload, tmp_path


def test_stops_pass_only_at_their_own_price(with_stops: Played) -> None:
    assert audit_policies.verify(*with_stops, 120)["stops"] > 0
    for restart in (119, 121):
        with pytest.raises(SystemExit, match=r"did .* steps"):
            audit_policies.verify(*with_stops, restart)


def test_a_job_that_is_never_stopped_must_have_one_stretch(with_stops: Played) -> None:
    summary, workload, folder = with_stops
    with pytest.raises(SystemExit, match="is stopped, though"):
        audit_policies.verify(summary, workloads.half_stoppable(workload, folder / "half"), folder, 120)


def test_every_policy_is_audited() -> None:
    with pytest.raises(SystemExit) as refusal:
        workloads.evaluate(["none"], [])
    assert set(str(refusal.value).split("is not one of ")[1].split(", ")) == set(workloads.POLICIES)

"""Run each example as docs/research.md says to. `roost` and `go` must be on PATH."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def output(*command: object, cwd: Path) -> str:
    return subprocess.run(list(map(str, command)), cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def costs(table: str) -> dict[str, float]:
    header, *rows = table.split("\n\n")[0].splitlines()
    return {row.split()[0]: float(row[header.index("cost") :].split()[0]) for row in rows}


def test_the_heuristic_gets_its_row_and_report(tmp_path: Path) -> None:
    report = tmp_path / "report.html"
    found = costs(output("go", "run", ".", "-episodes=10", f"-report={report}", cwd=HERE / "heuristic"))
    assert found["thrifty"] < found["fifo"]
    assert '"policy":"thrifty"' in report.read_text()


def test_the_attention_policy_learns_and_is_served_at_the_cost_that_it_was_measured_at(tmp_path: Path) -> None:
    attention = [sys.executable, HERE / "attention" / "attention.py"]
    output(*attention, "train", "--updates=400", cwd=tmp_path)
    measured = costs(output(*attention, "eval", "--episodes=3", cwd=tmp_path))
    assert measured["attention"] < measured["fifo"]

    with subprocess.Popen([*attention, "serve", "--port=0"], cwd=tmp_path, stdout=subprocess.PIPE, text=True) as scorer:
        try:
            command = scorer.stdout.readline().removeprefix("Now run:").split()
            command += ["--listen=127.0.0.1:0", "--max-wait=0"]
            with subprocess.Popen(command, stderr=subprocess.PIPE) as server:
                try:
                    url = json.loads(server.stderr.readline())["url"]
                    text = output("roost", "eval", "--json", "--episodes=3", f"--policy={url}", cwd=tmp_path)
                finally:
                    server.terminate()
        finally:
            scorer.terminate()
    (served,) = json.loads(text)["results"]
    assert served["fallbacks"] == 0
    assert served["cost"] == pytest.approx(measured["attention"], abs=0.001)

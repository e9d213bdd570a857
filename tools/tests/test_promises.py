"""promises.py, with the real apidiff and go, on a module of one package that has no history."""

import hashlib
from pathlib import Path

import pytest

import promises

FILES = {
    "go.mod": "module example.com/m\n\ngo 1.26\n",
    "p/p.go": "package p\n\ntype Job struct{ GPUs int }\n\nfunc Open(name string) {}\n",
    "p/p_test.go": 'package p\n\nimport "testing"\n\nfunc TestV1(t *testing.T) { t.Log() }\n',
    "p/testdata/v1.txt": "stored",
    "internal/q/q.go": "package q\n\nfunc Helper() {}\n",
    "stored.tsv": "format\tversion\tpath\ttest\tsha256\n"
    f"note\t1\tp/testdata/v1.txt\tTestV1\t{hashlib.sha256(b'stored').hexdigest()}\n",
}


@pytest.fixture(autouse=True)
def released(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    promises.record(Path("api.zip.xz"))


def change(name: str, old: str, new: str) -> None:
    Path(name).write_text(FILES[name].replace(old, new))


def test_additions_and_internal_changes_pass(capsys: pytest.CaptureFixture[str]) -> None:
    change("p/p.go", "GPUs int", "GPUs, CPUs int")
    change("internal/q/q.go", "Helper", "Other")
    promises.check(Path())
    assert "note 1 opens" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "old", "new", "reason"),
    [
        ("p/p.go", "Open", "Load", "Open: removed"),
        ("p/p.go", "GPUs int", "GPUs float64", "Job.GPUs: changed"),
        ("p/testdata/v1.txt", "stored", "regenerated", "v1.txt has changed"),
        ("p/p_test.go", "t.Log", "t.Fail", "TestV1 in ./p did not pass"),
        ("p/p_test.go", "t.Log", "t.Skip", "TestV1 in ./p did not pass"),
        ("p/p_test.go", "TestV1", "TestV2", "TestV1 in ./p did not pass"),
    ],
)
def test_a_broken_promise_fails(name: str, old: str, new: str, reason: str) -> None:
    change(name, old, new)
    with pytest.raises(SystemExit, match=reason):
        promises.check(Path())


def test_a_missing_file_fails() -> None:
    Path("p/testdata/v1.txt").unlink()
    with pytest.raises(SystemExit, match=r"v1\.txt is missing"):
        promises.check(Path())

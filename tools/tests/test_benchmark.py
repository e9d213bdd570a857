"""benchmark.py, with made-up files from a server on loopback."""

import datetime
import gzip
import hashlib
import http.server
import json
import subprocess
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pytest

import benchmark
import download
import recipe

# What the recipe cuts from the made-up files. It changes only with the recipe, and then so does benchmark.PUBLISHED.
DIGEST = "07b366ce35c08a932fcef681408d3b0d7b0502e2ca6fb1a8bc9cc9d6a2bdfd8c"
COMMIT = "c0ffee"


def made_up(path: str) -> str:
    """Return a file of the same layout as the public one, with just enough jobs for the recipe."""
    if path == recipe.SPEEDS:
        return json.dumps({t: {f"('m', {n})": {"null": n + i} for n in (1, 2)} for i, t in enumerate(recipe.TYPES)})
    if path.endswith(".trace"):
        return "".join(f"m\tcommand\t-\t1\t{500 + i * 7919 % 9000}\t{i * 60}\t{1 + i % 2}\n" for i in range(760))
    if path == recipe.PHILLY:  # each tenant fills a third of the cluster
        times = [datetime.datetime(2017, 1, 1) + datetime.timedelta(minutes=90 * i) for i in range(400)]
        tenants = (*recipe.TRAIN, *recipe.TEST, "2869ce", "e13805")
        return "timestamp,duration,num_gpus,cluster\n" + "".join(f"{at},27000,8,{t}\n" for at in times for t in tenants)
    rows = (f"{7 + i % 2},9,{recipe.SINCE + 100 - i},{i},{60 * i},3600,130\n" for i in range(4))
    return "user,project,submit_time,wait_time,run_time,wall_time,node_num\n" + "".join(rows)


@dataclass
class Mirror:
    sources: Path
    out: Path
    url: str = ""
    files: dict[str, bytes] = field(default_factory=dict)
    cut_short: set[str] = field(default_factory=set)
    asked: list[str] = field(default_factory=list)

    def make(self, digest: str = DIGEST) -> subprocess.CompletedProcess[str]:
        flags = ["--base-url", self.url, "--sources", self.sources, "--expect", digest]
        command = [sys.executable, benchmark.__file__, *flags, self.out]
        return subprocess.run(command, capture_output=True, text=True, env={"no_proxy": "*"})

    def made(self) -> set[str]:
        return {path.name for path in self.out.rglob("*") if path.is_file() or path.name.startswith(".")}


@pytest.fixture
def mirror(tmp_path: Path) -> Iterator[Mirror]:
    mirror = Mirror(tmp_path / "sources.tsv", tmp_path / "out")
    lines = ["repository\tcommit\tpath\tsha256"]
    for source in download.read_list(Path(benchmark.__file__).with_name("sources.tsv")):
        data = made_up(source.path).encode()
        mirror.files[f"/{source.repository}/{COMMIT}/{source.path}"] = data
        lines.append(f"{source.repository}\t{COMMIT}\t{source.path}\t{hashlib.sha256(data).hexdigest()}")
    mirror.sources.write_text("\n".join(lines))

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            mirror.asked.append(self.path)
            if self.path not in mirror.files:
                self.send_error(404)
                return
            data = mirror.files[self.path]
            self.send_response(200)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data[: len(data) // 2] if self.path in mirror.cut_short else data)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        mirror.url = f"http://127.0.0.1:{server.server_port}"
        yield mirror
        server.shutdown()


def test_an_interrupted_run_is_resumed_and_cuts_the_pinned_bytes(mirror: Mirror) -> None:
    paths = list(mirror.files)
    mirror.cut_short = {paths[2]}
    assert mirror.make().returncode == 1
    mirror.cut_short, mirror.asked = set(), []

    done = mirror.make()
    assert done.returncode == 0, done.stderr
    assert mirror.asked == paths[2:]
    bench = mirror.out / "bench"
    assert benchmark.digest(bench) == DIGEST
    assert [len(list((bench / part).iterdir())) for part in ("train", "test", "logs/test")] == [600, 100, 40]
    assert (bench / "sites/theta.csv").read_text().splitlines()[1:3] == [
        "j0,0,p0,2,1,180,u0,3600,3",
        "j1,1,p0,2,1,120,u1,3600,3",
    ]
    speeds = (mirror.out / "data/gavel/simulation_throughputs.json.gz").read_bytes()
    assert gzip.decompress(speeds).decode() == made_up(recipe.SPEEDS)

    # A later run downloads only what was damaged.
    mirror.asked = []
    next(mirror.out.rglob("philly.csv")).write_text("damaged")
    assert mirror.make().returncode == 0
    assert mirror.asked == [paths[2]]

    # It overwrites nothing that someone has put among the episodes.
    (bench / "test/000.csv").write_text("mine")
    assert "move it away" in mirror.make().stderr
    assert (bench / "test/000.csv").read_text() == "mine"


@pytest.mark.parametrize("fault", ["SHA-256", "404 Not Found", "interrupted"])
def test_a_failed_download_names_the_file_and_leaves_no_part_of_it(mirror: Mirror, fault: str) -> None:
    first, second = list(mirror.files)[:2]
    if fault == "SHA-256":
        mirror.files[second] += b"\n"
    elif fault == "interrupted":
        mirror.cut_short = {second}
    else:
        del mirror.files[second]
    done = mirror.make()
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith(f"{mirror.url}{second}: ")
    assert fault in done.stderr
    assert mirror.made() == {Path(first).name}


def test_other_episodes_than_the_published_are_not_kept(mirror: Mirror) -> None:
    done = mirror.make(benchmark.PUBLISHED)
    assert done.returncode == 1
    assert f"have the digest {DIGEST}" in done.stderr
    assert [path.name for path in mirror.out.iterdir()] == ["data"]

"""Download the public files that a list such as sources.tsv names, and check their sums."""

import csv
import hashlib
import http.client
import sys
import tempfile
import urllib.error
import urllib.parse
import urllib.request
from dataclasses import dataclass
from pathlib import Path

PATIENCE = 60  # seconds of silence from the server; a slow download is fine, and a dead one must not hang


@dataclass(frozen=True)
class Source:
    repository: str
    commit: str
    path: str
    sha256: str

    def url(self, base: str) -> str:
        return base.rstrip("/") + urllib.parse.quote(f"/{self.repository}/{self.commit}/{self.path}", safe="/=")


def read_list(path: Path) -> list[Source]:
    with open(path, newline="") as file:
        return [Source(**row) for row in csv.DictReader(file, delimiter="\t")]


def fetch(source: Source, base: str, folder: Path) -> None:
    """Put a file at FOLDER/REPOSITORY/PATH, unless it is there with the right sum."""
    target, url = folder / source.repository / source.path, source.url(base)
    if target.exists() and hashlib.sha256(target.read_bytes()).hexdigest() == source.sha256:
        return
    print(f"downloading {url}", file=sys.stderr)
    data = get(url)
    found = hashlib.sha256(data).hexdigest()
    if found != source.sha256:
        sys.exit(f"{url}: its {len(data)} bytes have the SHA-256 {found}, and the list has {source.sha256}")
    write_whole(target, data)


def get(url: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=PATIENCE) as response:
            return bytes(response.read())
    except urllib.error.HTTPError as error:
        sys.exit(f"{url}: the server answered {error.code} {error.reason}")
    except urllib.error.URLError as error:
        sys.exit(f"{url}: cannot reach the server: {error.reason}")
    except (ValueError, http.client.InvalidURL) as error:
        sys.exit(f"{url}: not a usable URL: {error}")
    except (http.client.HTTPException, OSError) as error:
        sys.exit(f"{url}: the download was interrupted ({error}). Run the command again: it keeps finished files")


def write_whole(target: Path, data: bytes) -> None:
    """Write a file so that no reader ever sees a part of it."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as scratch:
        draft = Path(scratch, target.name)
        draft.write_bytes(data)
        draft.replace(target)

"""A `roost gym` subprocess, whose every failure becomes an error and never a hang."""

import contextlib
import os
import signal
import socket
import subprocess
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from typing import IO, NoReturn

_PROGRAM = "github.com/roost/roost/cmd/roost"


class RoostError(RuntimeError):
    """The `roost` program could not start, refused its input, died or stopped answering."""


def spell(flags: Mapping[str, object]) -> list[str]:
    """Return the flags as arguments. One that is None is left out, and a list repeats its flag."""
    return [
        f"--{name.replace('_', '-')}={each}"
        for name, value in flags.items()
        for each in (value if isinstance(value, list | tuple) else [value])
        if each is not None
    ]


class Process:
    """Talk to it inside `exchange`, which explains failures."""

    def __init__(self, binary: str | os.PathLike[str], flags: Mapping[str, object], timeout: float | None) -> None:
        if timeout is not None and not 0 < timeout < 1e9:
            raise ValueError(f"timeout: {timeout} is not between 0 and 1e9 seconds; None waits for ever")
        # A file cannot fill up and block the program, as a pipe would.
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        # Unlike pipes, a socket has timeouts.
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(timeout)
        try:
            with theirs:
                # In its own session it misses Ctrl-C, which is Python's to handle. It ends when its input does.
                self._child = subprocess.Popen(
                    [binary, "gym", *spell(flags)],
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=self._stderr,
                    start_new_session=True,
                )
        except OSError as error:
            self._socket.close()
            self._stderr.close()
            raise RoostError(
                f"cannot run {os.fspath(binary)!r}: {error.strerror}. This package needs the roost program, "
                "which pip does not install. With Go 1.26 or later (https://go.dev/dl), "
                f"run `go install {_PROGRAM}@latest`, or `go install ./cmd/roost` in a checkout. "
                "Then put `$(go env GOPATH)/bin` on PATH, or pass binary="
            ) from error
        self._reader = self._socket.makefile("rb")
        self._release = weakref.finalize(self, _release, self._child, self._reader, self._socket, self._stderr)
        self._ended: str | None = None
        self._stderr_read = 0
        self._owner = os.getpid()
        self.pid = self._child.pid

    def __reduce__(self) -> NoReturn:
        raise TypeError("an environment cannot be copied or pickled: its state is in the roost process; make another")

    @contextlib.contextmanager
    def exchange(self) -> Iterator[None]:
        """Guard one request and its reply. After half an exchange no later reply could be trusted."""
        if self._ended is not None:
            raise RoostError(self._ended)
        if os.getpid() != self._owner:  # both would play the same episodes, and take each other's replies
            raise RoostError(f"the environment belongs to process {self._owner}; make a new one after a fork")
        try:
            yield
        except TimeoutError:
            reason = f"roost gym gave no answer in {self._socket.gettimeout():g} s, and was killed; see timeout="
            raise RoostError(self.close(reason)) from None
        except (EOFError, ConnectionError):
            raise RoostError(self.close(self._cause_of_death())) from None
        except BaseException:
            self.close("roost gym was interrupted in the middle of a message; make a new environment")
            raise

    def write(self, data: bytes) -> None:
        self._socket.sendall(data)

    def read(self, size: int) -> bytes:
        data = self._reader.read(size)
        if len(data) < size:
            raise EOFError
        return data

    def read_line(self) -> bytes:
        line = self._reader.readline()
        if not line.endswith(b"\n"):
            raise EOFError
        return line

    def new_messages(self) -> str:
        """Return what the program has written to standard error since the last call."""
        data = os.pread(self._stderr.fileno(), 1 << 16, self._stderr_read)
        self._stderr_read += len(data)
        return data.decode(errors="replace").strip()

    def close(self, reason: str = "the environment is closed") -> str:
        """End the program, and return what later exchanges will raise."""
        self._ended = self._ended or reason
        self._release()
        return self._ended

    def _cause_of_death(self) -> str:
        try:
            status = self._child.wait(timeout=5)
        except subprocess.TimeoutExpired:
            how = "closed its output"
        else:
            how = f"exited with status {status}"
            if status < 0:
                how = f"died of signal {-status} ({signal.strsignal(-status)})"
        return f"roost gym {how}\n{self.new_messages()}".strip()


def _release(child: subprocess.Popen[bytes], *files: IO[bytes] | socket.socket) -> None:
    child.kill()  # it has nothing to save
    child.wait()
    for file in files:
        file.close()

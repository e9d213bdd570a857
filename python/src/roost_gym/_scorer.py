"""Any callable as the policy of `roost serve --scorer`."""

import contextlib
import json
import logging
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

import numpy as np

from roost_gym._policy import Policy, scores_of
from roost_gym._raw import Array

VERSION = 1  # mirrors internal/outside


class Scorer(ThreadingHTTPServer):
    """Answers `roost serve --scorer URL`. Call `serve_forever`, or use it in a `with` block to serve from a thread.

    The policy gets one request at a time, with the observation that `RoostEnv(raw_state=…)` would give. Its info has
    "packer_action". If it raises, the error is logged, and the packer decides. There is no token, so keep it on
    loopback or a private network.

    Attributes:
        url: What to give `--scorer`. With port 0, it has one that was free.
    """

    request_queue_size = 128  # above the requests that a server has in flight

    def __init__(self, policy: Policy, *, raw_state: bool = False, host: str = "127.0.0.1", port: int = 9000) -> None:
        self._closed = False
        super().__init__((host, port), _Handler)
        self.url = f"http://{host}:{self.server_port}"
        self._policy, self._raw_state, self._busy = policy, raw_state, threading.Lock()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def server_close(self) -> None:
        self._closed = True
        super().server_close()

    def _answer(self, request: dict[str, Any]) -> tuple[HTTPStatus, dict[str, Any]]:
        if request["version"] != VERSION:
            raise ValueError(f"the request has version {request['version']}, and this package reads {VERSION}")
        # Else a slow policy would fall ever further behind, on requests that the packer has answered.
        if not self._busy.acquire(timeout=max(request["time_left"], 0)):
            return HTTPStatus.SERVICE_UNAVAILABLE, {"error": "the policy is busy"}
        try:
            observation = _observation(request)
            rows = observation["features"]
            answer = self._policy(observation if self._raw_state else rows, {"packer_action": request["packer_action"]})
            return HTTPStatus.OK, {"scores": scores_of(answer, request["candidates"], len(rows)).tolist()}
        finally:
            self._busy.release()


def _observation(request: dict[str, Any]) -> dict[str, Any]:
    observation = {"clock": np.array([request["now"]], np.float64)}
    for given in request["arrays"]:
        observation[given["name"]] = padded = Array(given).blank()
        padded.reshape(-1)[: len(given["values"])] = given["values"]
    mask = observation["candidates"][:, :1]
    return observation | {"features": np.hstack([observation["features"], mask])}


class _Handler(BaseHTTPRequestHandler):
    server: Scorer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        if self.server._closed:  # a kept connection outlives the listener
            self.close_connection = True
            return
        try:
            status, answer = self.server._answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        except Exception as error:
            logging.getLogger("roost_gym").exception("the policy gave no scores")
            status, answer = HTTPStatus.INTERNAL_SERVER_ERROR, {"error": f"{type(error).__name__}: {error}"}
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # the server's time limit has passed
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass

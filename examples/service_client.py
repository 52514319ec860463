#!/usr/bin/env python3
"""A NumPy client of `meshla serve --socket PATH`. To try it: service_client.py PATH"""

import io
import json
import socket
import sys
from http.client import HTTPConnection
from typing import Any
from urllib.parse import quote, urlencode

import numpy as np
from numpy.typing import NDArray


class ServiceError(RuntimeError):
    """A refused request, or a numerical failure such as a singular matrix."""

    def __init__(self, code: int, report: dict[str, Any]) -> None:
        super().__init__(f"{report['status']} ({code}): {report['message']}")
        self.code = code
        self.report = report


class Meshla:
    """The service on a Unix socket. Threads may share it, and their solves are batched."""

    def __init__(self, path: str) -> None:
        self.path = path

    def factor(self, name: str, a: NDArray[Any], **options: object) -> dict[str, Any]:
        """Returns the report. The options are those of `meshla solve`, such as method="qr"."""
        body = self._request("PUT", f"{quote(name)}?{urlencode(options)}", a)
        return dict(json.loads(body))

    def solve(self, name: str, b: NDArray[Any]) -> NDArray[Any]:
        """b is a vector, or has a right-hand side in each column."""
        body = self._request("POST", f"{quote(name)}/solve", b)
        return np.asarray(np.load(io.BytesIO(body)))

    def drop(self, name: str) -> None:
        self._request("DELETE", quote(name))

    def _request(self, method: str, target: str, array: NDArray[Any] | None = None) -> bytes:
        file = io.BytesIO()
        if array is not None:
            np.save(file, array, allow_pickle=False)
        connection = HTTPConnection("localhost")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            connection.sock.connect(self.path)
            connection.request(method, f"/matrices/{target}", file.getbuffer())
            response = connection.getresponse()
            body = response.read()
        if response.status != 200:
            raise ServiceError(response.status, json.loads(body))
        return body


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    service = Meshla(sys.argv[1])
    random = np.random.default_rng(1)
    a = random.standard_normal((300, 300))
    report = service.factor("example", a)
    print(f"factored by {report['method']} in {report['seconds']:.3f} s")
    solutions = random.standard_normal((10, 300))
    error = max(np.abs(service.solve("example", a @ x) - x).max() for x in solutions)
    print(f"{len(solutions)} solves, largest error {error:.1e}")
    service.drop("example")


if __name__ == "__main__":
    main()

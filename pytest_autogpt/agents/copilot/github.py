"""The part of GitHub's API that Copilot CLI logs in through. The rest of that host would serve a project's history."""

import contextlib
import re
import socket
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

_LOGIN_PATH = re.compile(r"/(user|copilot_internal(/[\w-]+)+)(\?[\w=&%.,-]*)?")
_HEADERS = re.compile(r"authorization|accept|user-agent|(x-github|copilot|editor)-[\w-]+", re.IGNORECASE)
_TIMEOUT_S = 60


class LoginRelay(contextlib.AbstractContextManager[None]):
    """A server on loopback that passes on the requests of a login to `api`, and refuses all others."""

    def __init__(self, api: str) -> None:
        self._api = api.rstrip("/")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"

    def __enter__(self) -> None:
        handler = type("Handler", (_Handler,), {"api": self._api})
        self._server = ThreadingHTTPServer(("127.0.0.1", self._port), handler)
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    api: str

    def do_GET(self) -> None:
        if not _LOGIN_PATH.fullmatch(self.path):
            self.send_error(HTTPStatus.FORBIDDEN, "The seal passes on only Copilot's login")
            return
        headers = {name: value for name, value in self.headers.items() if _HEADERS.fullmatch(name)}
        # Every command imports the presets, and few need this.
        import requests

        try:
            # With no `auth`, requests would add a login from the user's .netrc.
            answer = requests.get(
                self.api + self.path,
                headers=headers,
                auth=lambda request: request,
                allow_redirects=False,
                timeout=_TIMEOUT_S,
            )
        except requests.RequestException:
            self.send_error(HTTPStatus.BAD_GATEWAY)
            return
        self.send_response(answer.status_code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(answer.content)))
        self.end_headers()
        self.wfile.write(answer.content)

    def log_message(self, format: str, *args: Any) -> None:
        """The default writes to the terminal."""

"""Serving the dashboard on loopback."""

import os
import socket
import sys
import threading
import webbrowser

import uvicorn

from depute.errors import DeputeError, UsageError
from depute.steering.background import BackgroundRuns
from depute.web.app import application
from depute.web.auth import Keys
from depute.workspace.location import Location

ADDRESS = "127.0.0.1"


class Dashboard:
    """The dashboard's server."""

    def __init__(self, location: Location, port: int = 0) -> None:
        """Start listening, so that the address can be handed out before `serve` is called."""
        self._background = BackgroundRuns(location)
        # Open the journal, so that an unreadable one is reported now and not on every page.
        _ = self._background.journal
        self._socket = _listen(port)
        self._keys = Keys(ADDRESS, self._socket.getsockname()[1])

    @property
    def url(self) -> str:
        return f"{self._keys.origin}/?token={self._keys.token}"

    def open_browser(self) -> None:
        """Open the page with a one-time code, not the token, because any process can read a browser's arguments."""
        # With no display, `webbrowser` would take the terminal over with a text browser.
        if sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
            url = f"{self._keys.origin}/?code={self._keys.new_code()}"
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    def serve(self) -> None:
        """Serve until Ctrl-C. Nothing is waited for then, because the journal is safe at any moment."""
        config = uvicorn.Config(
            application(self._background, self._keys),
            log_level="error",
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
        )
        serving = threading.Thread(target=uvicorn.Server(config).run, args=[[self._socket]], daemon=True)
        serving.start()
        serving.join()
        raise DeputeError("The dashboard's server has stopped. Run `depute ui` again.")


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((ADDRESS, port))
    except OSError as error:
        why = os.strerror(error.errno or 0)
        raise UsageError(f"Cannot listen on port {port}: {why}. Leave out --port to get a free one.") from None
    # asyncio does this only for sockets of its own making, and without it each reply waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

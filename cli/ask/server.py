"""Running the ask page."""

import ipaddress
import socket

import uvicorn

from ...data.runtime.progress import note
from .about import About
from .app import create_app
from .desk import Desk


class Server(uvicorn.Server):
    """`host` is what the user asked to listen on."""

    def __init__(self, desk: Desk, about: About, host: str) -> None:
        self.desk = desk
        app = create_app(desk, about, {"localhost", host.lower()})
        super().__init__(
            uvicorn.Config(
                app,
                log_level="warning",
                lifespan="off",
                server_header=False,
                timeout_graceful_shutdown=5,
            )
        )

    def serve_on(self, listener: socket.socket) -> None:
        """Print the page's address, and serve until interrupted."""
        host, port = listener.getsockname()[:2]
        address = ipaddress.ip_address(host)
        if not address.is_loopback:
            note("warning: there is no sign-in, so whoever can reach this port can ask and read")
        name = "localhost" if address.is_unspecified else f"[{host}]" if ":" in host else host
        note("Stop with Ctrl-C.")
        print(f"Ask at http://{name}:{port}", flush=True)
        self.run([listener])

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.desk.close()  # or Ctrl-C would wait for every answer in the line
        await super().shutdown(sockets)

"""The service in a thread of the test's own process, on loopback."""

import socket
import threading
from contextlib import contextmanager

import httpx
import uvicorn

from linkcast.api.live import LiveModel
from linkcast.server.app import create_app


@contextmanager
def served(folder, token=None):
    server = uvicorn.Server(uvicorn.Config(create_app(LiveModel(folder), token), log_level="warning", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            with httpx.Client(
                base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", trust_env=False, timeout=60
            ) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()

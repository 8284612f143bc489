"""A loopback relay to one of the tests' servers, which can vanish after so many bytes."""

import math
import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


class Relay(ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 64

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.port, self.target = self.server_address[1], ("127.0.0.1", target_port)
        self.allow(math.inf)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def allow(self, size):
        """After so many more bytes, every connection breaks."""
        self.carried, self.allowed = 0, size


class _Connection(BaseRequestHandler):
    def handle(self):
        with socket.create_connection(self.server.target) as target:
            answers = threading.Thread(target=self._carry, args=(target, self.request), daemon=True)
            answers.start()
            self._carry(self.request, target)
            answers.join()

    def _carry(self, origin, destination):
        with suppress(OSError):
            destination.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while block := origin.recv(4096):
                self.server.carried += len(block)
                if self.server.carried > self.server.allowed:
                    break
                destination.sendall(block)
        for end in (origin, destination):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

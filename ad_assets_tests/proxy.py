"""A proxy as companies run them: it wants a login, and opens HTTPS with a certificate of its own."""

import base64
import select
import socket
import ssl
import threading
from contextlib import suppress
from datetime import UTC, datetime
from ipaddress import ip_address
from socketserver import StreamRequestHandler, ThreadingTCPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

LOGIN = "me:password-of-the-proxy"


class Proxy(ThreadingTCPServer):
    """Through it, and only so, https://127.0.0.1:PORT reaches the plain server on that port."""

    daemon_threads, request_queue_size = True, 64

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.url = f"http://{LOGIN}@127.0.0.1:{self.server_address[1]}"
        self.certificate, self.sent = folder / "proxy.pem", bytearray()
        self.certificate.write_bytes(_key_and_certificate())
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(self.certificate)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Tunnel(StreamRequestHandler):
    def handle(self):
        head = b"".join(iter(lambda: self.rfile.readline().strip(b"\r\n") + b" ", b" "))
        if base64.b64encode(LOGIN.encode()) not in head:
            self.wfile.write(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
            return
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        port = int(head.split()[1].rpartition(b":")[2])
        with (
            suppress(OSError),
            self.server.tls.wrap_socket(self.request, server_side=True) as client,
            socket.create_connection(("127.0.0.1", port)) as server,
        ):
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while block := (origin := select.select([client, server], [], [])[0][0]).recv(1 << 16):
                if origin is client:
                    self.server.sent += block
                (server if origin is client else client).sendall(block)


def _key_and_certificate():
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=proxy")
    ages = datetime(2000, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, *ages)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private + certificate.public_bytes(pem)

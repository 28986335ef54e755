import contextlib
import socket
import threading


class FaultyProxy:
    """Passes TCP on loopback to a port, and spoils it on demand.

    `lose_reply_to(request)` is asked for each piece that a client sends. If it says yes, the
    server gets the request, and the connection is cut in place of the reply. `refuse(request)`
    cuts it before the server gets anything. While `silent`, everything vanishes.
    """

    def __init__(self, target_port):
        self.target_port = target_port
        self.lose_reply_to = self.refuse = lambda request: False
        self.silent = False
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}"
        self._open = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut_all(self):
        self._cut(*list(self._open))

    def close(self):
        self._cut(self._listener)
        self.cut_all()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        try:
            server = socket.create_connection(("127.0.0.1", self.target_port))
        except OSError:
            return self._cut(client)
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._open.add(end)
        doomed = threading.Event()

        def passes_request(piece):
            if self.lose_reply_to(piece):
                doomed.set()
            return not self.refuse(piece)

        replies = (server, client, lambda piece: not doomed.is_set())
        threading.Thread(target=self._relay, args=replies, daemon=True).start()
        return self._relay(client, server, passes_request)

    def _relay(self, source, target, passes):
        with contextlib.suppress(OSError):
            while (piece := source.recv(1 << 20)) and (self.silent or passes(piece)):
                if not self.silent:
                    target.sendall(piece)
        self._cut(source, target)

    def _cut(self, *ends):
        for end in ends:
            self._open.discard(end)
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

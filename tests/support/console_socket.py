from websockets.sync.client import connect


def open_socket(server, *, origin="own", is_signed_in=True):
    cookie = {"Cookie": f"{server.session.key}={server.session.value}"} if is_signed_in else {}
    url = server.url.replace("http", "ws", 1).rstrip("/") + "/live/"
    origin = server.url.rstrip("/") if origin == "own" else origin
    return connect(url, origin=origin, additional_headers=cookie, proxy=None)


def receive(socket):
    message = socket.recv(10)
    socket.send("{}")
    return message

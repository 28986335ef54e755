import socket
import time


def eventually(condition, timeout=20, what=None):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting for {what() if what else condition}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]

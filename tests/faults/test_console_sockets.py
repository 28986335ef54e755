"""Viewers that stall or vanish must not grow the web process."""

import json
from socket import SHUT_RDWR

import psutil
import pytest

from tests.console.conftest import server  # noqa: F401
from tests.support.console_socket import open_socket, receive
from tests.support.incident import charge
from tests.support.waiting import eventually

TOPICS = json.dumps({"topics": ["counts", "queues"]})


def memory_in_kib(program):
    return psutil.Process(program.pid).memory_info().rss // 1024


def test_500_come_and_go_while_one_has_stopped_reading(server, redis_server):  # noqa: F811
    def come_and_go(count):
        for number in range(count):
            charge.enqueue(number)
            with open_socket(server) as socket:
                socket.send(TOPICS)
                assert "#live-counts" in receive(socket)
                if number % 2:
                    socket.socket.shutdown(SHUT_RDWR)  # without a goodbye

    with open_socket(server) as stalled:
        stalled.send(TOPICS)
        stalled.recv(10)
        come_and_go(100)
        memory, connections = memory_in_kib(server), len(redis_server.client.client_list())
        come_and_go(500)
        growth = memory_in_kib(server) - memory
        print("growth in KiB:", growth)
        assert growth < 10_000
        assert len(redis_server.client.client_list()) <= connections + 2

        with pytest.raises(TimeoutError):
            stalled.recv(0)
        stalled.send("{}")
        eventually(lambda: 'state:queued">600<' in receive(stalled))
    assert "Traceback" not in server.output

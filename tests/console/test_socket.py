import contextlib
import json

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.support.console_socket import open_socket, receive
from tests.support.incident import charge


def test_it_refuses_strangers_and_other_origins_and_notices_a_sign_out(server):
    for options in ({"is_signed_in": False}, {"origin": None}, {"origin": "http://127.0.0.1:1"}):
        with pytest.raises(InvalidStatus, match="403"):
            open_socket(server, **options)
    with open_socket(server) as socket:
        server.client.logout()
        with pytest.raises(ConnectionClosed, match="4403"):
            socket.recv(10)


def test_a_viewer_that_stops_reading_is_sent_one_message(server):
    with open_socket(server) as stalled, open_socket(server) as reading:
        for socket in (stalled, reading):
            socket.send(json.dumps({"topics": ["queues"]}))
        stalled.recv(10)
        for count in (1, 2):
            charge.enqueue(count)
            while f'state:queued">{count}<' not in receive(reading):
                pass
        with pytest.raises(TimeoutError):
            stalled.recv(0)


def test_many_viewers_cost_the_store_what_one_does(server, redis_server):
    def calls_between_pulses(sockets):
        for socket in sockets:
            socket.send(json.dumps({"topics": ["counts", "queues"]}))
        for socket in sockets:
            receive(socket)
        redis_server.client.config_resetstat()
        receive(sockets[-1])
        return redis_server.client.info("commandstats")["cmdstat_evalsha"]["calls"]

    charge.enqueue(1)
    with open_socket(server) as socket:
        one = calls_between_pulses([socket])
    with contextlib.ExitStack() as stack:
        many = calls_between_pulses([stack.enter_context(open_socket(server)) for _ in range(200)])
    print("script calls for one viewer and for 200:", one, many)
    assert many <= one * 1.5

"""Stores of several servers, all on loopback."""

import contextlib
import subprocess

import redis
from redis.crc import key_slot

from queues.store.embedded import find_server
from tests.support.programs import Program
from tests.support.servers import RedisServer
from tests.support.waiting import eventually, free_port

REPLICATION = {"appendonly": "yes", "repl_diskless_sync_delay": 0}


def is_in_sync(replica):
    return replica.client.info("replication").get("master_link_status") == "up"


def single_node_cluster(folder):
    server = RedisServer(folder, cluster_enabled="yes", cluster_port=free_port())
    Cluster.command(server, "ADDSLOTSRANGE", 0, 16383)
    eventually(lambda: b"cluster_state:ok" in Cluster.command(server, "INFO"))
    return server


class Cluster:
    """Three primaries, each with a replica if asked for."""

    def __init__(self, new_folder, replicas=False, **options):
        options = {"cluster_enabled": "yes", "cluster_node_timeout": 1000, **REPLICATION, **options}
        self.servers = [
            RedisServer(new_folder(), cluster_port=free_port(), **options)
            for _ in range(6 if replicas else 3)
        ]
        self.url = self.servers[0].url
        for number, server in enumerate(self.servers[:3]):
            first, last = 16384 * number // 3, 16384 * (number + 1) // 3 - 1
            self.command(server, "SET-CONFIG-EPOCH", number + 1)
            self.command(server, "ADDSLOTSRANGE", first, last)
        for server in self.servers[1:]:
            bus = server.client.config_get("cluster-port")["cluster-port"]
            self.command(self.servers[0], "MEET", "127.0.0.1", server.port, bus)
        self._wait_until_all_agree(len(self.servers))
        for primary, replica in zip(self.servers[:3], self.servers[3:], strict=False):
            self.command(replica, "REPLICATE", self.command(primary, "MYID"))
        if replicas:
            eventually(lambda: all(map(is_in_sync, self.servers[3:])))

    @staticmethod
    def command(server, *arguments):
        return server.client.execute_command("CLUSTER", *arguments)

    def _wait_until_all_agree(self, nodes):
        def agrees(server):
            info = self.command(server, "INFO").decode()
            known = self.command(server, "NODES").decode()
            return (
                "cluster_state:ok" in info
                and "handshake" not in known
                and len(known.splitlines()) == nodes
            )

        eventually(lambda: all(map(agrees, self.servers)))

    def owner_of(self, tag):
        slot = key_slot(tag.encode())
        alive = next(each for each in self.servers if each.program.process.poll() is None)
        port = next(
            each[2][1] for each in self.command(alive, "SLOTS") if each[0] <= slot <= each[1]
        )
        return next(server for server in self.servers if server.port == port)

    def migrate(self, tag, between_keys=lambda: None):
        """Move a queue's slot to another primary, one key at a time."""
        slot, source = key_slot(tag.encode()), self.owner_of(tag)
        target = next(each for each in self.servers[:3] if each is not source)
        source_id, target_id = (self.command(each, "MYID") for each in (source, target))
        self.command(target, "SETSLOT", slot, "IMPORTING", source_id)
        self.command(source, "SETSLOT", slot, "MIGRATING", target_id)
        while keys := self.command(source, "GETKEYSINSLOT", slot, 1):
            source.client.migrate("127.0.0.1", target.port, keys, 0, 10_000)
            between_keys()
        for server in (target, source):
            self.command(server, "SETSLOT", slot, "NODE", target_id)
        self._wait_for_gossip()

    def _wait_for_gossip(self):
        """A move that begins before all nodes know of the last one can leave its slot ownerless."""

        def view(server):
            nodes = map(str.split, self.command(server, "NODES").decode().splitlines())
            return frozenset((each[0], each[6], *each[8:]) for each in nodes if each[8:])

        eventually(lambda: len(set(map(view, self.servers))) == 1)

    def close(self):
        for server in self.servers:
            server.close()


class Sentinels:
    """A primary, a replica and three sentinels."""

    def __init__(self, new_folder):
        self.primary = RedisServer(new_folder(), **REPLICATION)
        self.replica = RedisServer(new_folder(), **REPLICATION)
        self.replica.client.replicaof("127.0.0.1", self.primary.port)
        eventually(lambda: is_in_sync(self.replica))
        self.ports, self.programs = [free_port() for _ in range(3)], []
        for port in self.ports:
            (path := new_folder() / "sentinel.conf").write_text(
                f"port {port}\nbind 127.0.0.1\nloglevel warning\n"
                f"sentinel monitor jobs 127.0.0.1 {self.primary.port} 2\n"
                "sentinel down-after-milliseconds jobs 500\nsentinel failover-timeout jobs 2000\n"
            )
            self.programs.append(Program(find_server(), path, "--sentinel"))
        eventually(lambda: all(map(self._is_ready, self.ports)))
        self.url = f"redis+sentinel://{','.join(f'127.0.0.1:{port}' for port in self.ports)}/jobs"

    @staticmethod
    def _is_ready(port):
        client = redis.Redis.from_url(f"redis://127.0.0.1:{port}", protocol=2)
        with contextlib.suppress(redis.ConnectionError), client:
            master = client.sentinel_master("jobs")
            return (master["num-slaves"], master["num-other-sentinels"]) == (1, 2)
        return False

    def close(self):
        for each in (*self.programs, self.primary, self.replica):
            each.close()


def self_signed_certificate(folder):
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    subprocess.run(
        [
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"),
            *("-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"),
            *("-keyout", key, "-out", certificate),
        ],
        check=True,
        capture_output=True,
    )
    return certificate, key

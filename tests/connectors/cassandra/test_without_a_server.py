import sys
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from cassandra.metadata import KeyspaceMetadata, Murmur3Token, TokenMap
from cassandra.policies import SimpleConvictionPolicy
from cassandra.pool import Host

from headrace.client import Plugin, PluginError
from headrace_cassandra.mutations import Mutation
from headrace_cassandra.sender import Sender


def test_a_batch_holds_only_rows_that_have_the_same_replicas():
    hosts = [Host(f"127.0.0.{n}", SimpleConvictionPolicy) for n in range(1, 5)]
    ring = [Murmur3Token(n * 2**60) for n in range(-6, 6)]
    keyspace = KeyspaceMetadata("k", True, "SimpleStrategy", {"replication_factor": "2"})
    owners = dict(zip(ring, hosts * 3, strict=True))
    token_map = TokenMap(Murmur3Token, owners, ring, SimpleNamespace(keyspaces={"k": keyspace}))
    session = Mock(**{"execute.return_value": [], "cluster.metadata.token_map": token_map})
    keys = [b"%d" % n for n in range(500)]

    Sender(session, "k", 100).send([Mutation(0, key, key, 1) for key in keys])

    def replicas(key):
        return set(token_map.get_replicas("k", Murmur3Token.from_key(key)))

    batches = [call.args[0] for call in session.execute_async.call_args_list]
    assert len(batches) == 4
    assert sorted(key for batch in batches for key in batch.encoded) == sorted(keys)
    assert all(replicas(key) == replicas(b.routing_key) for b in batches for key in b.encoded)


def test_without_the_driver_it_describes_itself_and_names_the_extra():
    code = "import sys; sys.modules['cassandra'] = None; import headrace_cassandra.__main__"
    with Plugin([sys.executable, "-c", code], "destination") as plugin:
        assert "keyspace" in plugin.parameters
        with pytest.raises(PluginError, match=r'pip install "headrace\[cassandra\]"'):
            plugin.configure({"nodes": "127.0.0.1:1", "keyspace": "k"})

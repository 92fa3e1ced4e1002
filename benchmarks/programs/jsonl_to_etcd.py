"""The bare loop: full transactions, eight at a time.

Usage: jsonl_to_etcd.py FILE ADDRESS USER PASSWORD PREFIX put|guard

With `guard`, a transaction holds only if its keys are new, as it must where stored objects are to
be merged with.
"""

import sys
from collections import deque
from itertools import islice
from pathlib import Path

import grpc
import msgspec

from headrace_etcd.pb.etcdserverpb import headrace_etcd_pb2 as pb


class Order(msgspec.Struct):
    id: int


path, address, user, password, prefix, mode = sys.argv[1:]
channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
log_in: grpc.UnaryUnaryMultiCallable[bytes, bytes]
log_in = channel.unary_unary("/etcdserverpb.Auth/Authenticate")
login = log_in(pb.AuthenticateRequest(name=user, password=password).SerializeToString())
metadata = (("token", pb.AuthenticateResponse.FromString(login).token),)
commit = channel.unary_unary(
    "/etcdserverpb.KV/Txn", pb.TxnRequest.SerializeToString, pb.TxnResponse.FromString
)
decoder, spelling = msgspec.json.Decoder(Order), prefix.encode() + b"%d"
in_flight: deque[grpc.Future[pb.TxnResponse]] = deque()

with Path(path).open("rb") as file:
    while lines := list(islice(file, 128)):
        request = pb.TxnRequest()
        for line in lines:
            put = request.success.add().request_put
            put.key = key = spelling % decoder.decode(line).id
            put.value = line[:-1]
            if mode == "guard":
                check = request.compare.add()
                check.target, check.key, check.mod_revision = pb.Compare.TARGET_MOD, key, 0
        if len(in_flight) == 8:
            assert in_flight.popleft().result().succeeded
        in_flight.append(commit.future(request, metadata=metadata))
assert all(sent.result().succeeded for sent in in_flight)

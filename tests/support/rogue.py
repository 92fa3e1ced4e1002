"""A plugin on bare gRPC, which breaks the protocol in the way that its setting `fault` names."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc

from headrace.stdout import handshake_fd
from headrace.wire.pb.connector.v2.destination_pb2 import Destination
from headrace.wire.pb.connector.v2.source_pb2 import Source
from headrace.wire.pb.connector.v2.specifier_pb2 import Specifier
from headrace.wire.pb.opencdc.v1.opencdc_pb2 import Record

RECORDS = 10


class Rogue(grpc.GenericRpcHandler):
    fault = ""
    start = 0

    def service(self, details):
        side, name = details.method.lower().split(".")[-1].split("/")
        if name == "run":
            return grpc.stream_stream_rpc_method_handler(getattr(self, side))
        method = getattr(self, name, None)
        return method and grpc.unary_unary_rpc_method_handler(lambda data, _: method(data) or b"")

    def specify(self, request):
        response = Specifier.Specify.Response()
        response.specification.name = "rogue"
        response.specification.source_params["fault"].description = "What to get wrong."
        response.specification.destination_params["fault"].description = "What to get wrong."
        return response.SerializeToString()

    def configure(self, request):
        self.fault = Source.Configure.Request.FromString(request).config["fault"]

    def open(self, request):
        if position := Source.Open.Request.FromString(request).position:
            self.start = int(position) + {"skips": 1, "repeats": -1}.get(self.fault, 0)

    def sourceplugin(self, requests, context):
        if self.fault == "babbles":
            yield b"\xff\xff"
        for number in range(self.start + 1, RECORDS + 1):
            record = Record(position=b"%d" % number, operation=1, key={"raw_data": b"%d" % number})
            yield Source.Run.Response(records=[record]).SerializeToString()
        list(requests)

    def destinationplugin(self, requests, context):
        for request in map(Destination.Run.Request.FromString, requests):
            acks = [{"position": record.position} for record in request.records]
            acks = acks[::-1] if self.fault == "shuffles" else acks
            yield Destination.Run.Response(acks=acks).SerializeToString()

    def stop(self, request):
        if self.fault == "hangs":
            threading.Event().wait()
        return Source.Stop.Response(last_position=b"%d" % RECORDS).SerializeToString()

    def teardown(self, request):
        pass

    def shutdown(self, request):
        os._exit(0)


server = grpc.server(ThreadPoolExecutor(4), [Rogue()])
socket = os.environ["PLUGIN_UNIX_SOCKET_DIR"] + "/plugin"
server.add_insecure_port(f"unix:{socket}")
server.start()
os.write(handshake_fd, f"1|2|unix|{socket}|grpc|\n".encode())
server.wait_for_termination()

"""The protocol's methods, by the full name of their service."""

from headrace.wire.pb.connector.v2 import destination_pb2, source_pb2, specifier_pb2
from headrace.wire.pb.plugin import plugin_pb2

METHODS = {
    service.full_name: service.methods_by_name
    for module in (destination_pb2, source_pb2, specifier_pb2, plugin_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
}

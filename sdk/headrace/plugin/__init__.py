"""The plugin process: it serves a connector to a host over gRPC."""

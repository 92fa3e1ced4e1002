"""What both ends need to know about the connection between a host and a plugin."""

import os
import tempfile
from typing import Final

PROTOCOL_VERSION: Final = "2"
SOCKET_DIR_VARIABLE: Final = "PLUGIN_UNIX_SOCKET_DIR"

GRPC_OPTIONS: Final = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_send_message_length", -1),
    # A fixed window: left to tune itself, gRPC buffers tens of megabytes behind a stalled reader.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 2**20),
    ("grpc.http2.max_frame_size", 2**22),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
]


def make_socket_dir() -> str:
    """A new folder that only this user can enter, with a path short enough for a socket."""
    parent = os.environ.get(SOCKET_DIR_VARIABLE) or tempfile.gettempdir()
    return tempfile.mkdtemp(prefix="headrace-", dir=parent if len(parent) < 64 else "/tmp")

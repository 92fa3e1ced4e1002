"""The start and end of a plugin process."""

import os
import shutil
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn

import grpc

from headrace import stdout
from headrace.connector import Connector
from headrace.plugin import logs, services
from headrace.plugin.worker import Worker
from headrace.tuning import tune_process
from headrace.wire import transport

_PARENT_CHECK_SECONDS = 0.05


def serve(connector: Connector) -> NoReturn:
    handshake_fd = _check_host(connector)
    parent = os.getppid()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the host, which then drains us
    logs.start()
    tune_process()

    worker = Worker()
    shutdown = threading.Event()
    # Run, Stop and Teardown can all be waiting while Shutdown comes in.
    server = grpc.server(
        ThreadPoolExecutor(max_workers=8),
        services.handlers(connector, worker, shutdown.set),
        options=transport.GRPC_OPTIONS,
    )
    folder = transport.make_socket_dir()
    server.add_insecure_port(f"unix:{folder}/plugin")
    server.start()

    def exit_when_done() -> NoReturn:
        while os.getppid() == parent:
            if shutdown.wait(_PARENT_CHECK_SECONDS):
                server.stop(grace=0.2).wait(0.3)  # lets the answer to Shutdown out
                break
        shutil.rmtree(folder, ignore_errors=True)
        # No flushing and no exit handlers: what was acked is durable, and a late write could
        # overtake those of the process that replaces this one.
        os._exit(0)

    threading.Thread(target=exit_when_done, daemon=True).start()
    try:
        handshake = f"1|{transport.PROTOCOL_VERSION}|unix|{folder}/plugin|grpc|\n"
        os.write(handshake_fd, handshake.encode())
    except BrokenPipeError:  # the host died while we were starting
        shutdown.set()
    worker.run_forever()


def _check_host(connector: Connector) -> int:
    """Returns where the handshake goes. Exits if no suitable host started this process."""
    if sys.argv[1:] in (["version"], ["--version"]):
        print(connector.version)
        sys.exit(0)
    if stdout.handshake_fd is None:
        sys.exit(
            f'This is the connector plugin "{connector.name}" {connector.version}. It is started by'
            " a host: name it in a pipeline file, and run that with Headrace or Conduit."
        )
    offered = os.environ.get("PLUGIN_PROTOCOL_VERSIONS", transport.PROTOCOL_VERSION)
    if transport.PROTOCOL_VERSION not in offered.split(","):
        sys.exit(f"This plugin needs connector protocol 2, and the host offers {offered}.")
    return stdout.handshake_fd

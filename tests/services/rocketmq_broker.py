"""Starts a RocketMQ broker whose replication port is on loopback, which no setting can ask for.

Usage: rocketmq_broker.py JARS CONFIG [JVM OPTION ...]
"""

import signal
import sys
from typing import Any

import jpype


def _field(owner: str, name: str) -> Any:
    field = jpype.JClass(f"org.apache.rocketmq.store.{owner}").class_.getDeclaredField(name)
    field.setAccessible(True)
    return field


def _confine_replication(store: Any) -> None:
    """The address is made in the service's `init`, and bound straight after."""
    slot, service = _field("DefaultMessageStore", "haService"), store.getHaService()

    def invoke(proxy: Any, method: Any, arguments: Any) -> Any:
        result = method.invoke(service, *(arguments or ()))
        if method.getName() == "init":
            acceptor = _field("ha.DefaultHAService", "acceptSocketService").get(service)
            address = _field("ha.DefaultHAService$AcceptSocketService", "socketAddressListen")
            port = address.get(acceptor).getPort()
            address.set(acceptor, jpype.JClass("java.net.InetSocketAddress")("127.0.0.1", port))
            slot.set(store, service)
        return result

    handler = jpype.JProxy("java.lang.reflect.InvocationHandler", {"invoke": invoke})
    interface = jpype.JClass("org.apache.rocketmq.store.ha.HAService").class_
    make = jpype.JClass("java.lang.reflect.Proxy").newProxyInstance
    slot.set(store, make(interface.getClassLoader(), [interface], handler))


def main(jars: str, config: str, *options: str) -> None:
    jpype.startJVM(*options, classpath=[f"{jars}/*"], interrupt=False)
    startup = jpype.JClass("org.apache.rocketmq.broker.BrokerStartup")
    controller = startup.createBrokerController(["-c", config])
    _confine_replication(controller.getMessageStore())
    startup.start(controller)
    signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])

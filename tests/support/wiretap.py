"""A TCP proxy on loopback that can stop passing bytes on, as a broken network does."""

import contextlib
import socket
import socketserver
import threading


class Wiretap(socketserver.ThreadingTCPServer):
    """`on_request(data)` sees what clients send, and may return "hold", "cut" or "no answer".

    With "hold" the data and all that follows it is dropped. "cut" closes the connection in its
    place, and "no answer" closes it in place of the answer.
    """

    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 128

    def __init__(self, port, address=("127.0.0.1", 0)):
        super().__init__(address, None)
        self.port, self._target = self.server_address[1], ("127.0.0.1", port)
        self.on_request = lambda data: None
        self._links, self._ended = [], threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *exception):
        self._ended.set()
        self.shutdown()
        self.server_close()

    def go_silent(self, hide_closing=False):
        """The connections that are open stay so, and carry nothing more.

        With `hide_closing`, the server does not even learn that a client has given up.
        """
        for link in self._links:
            link.update(fate="hold", is_hidden=hide_closing)

    def cut(self):
        """Closes the connections that are open."""
        links, self._links = self._links, []
        for link in links:
            with contextlib.suppress(OSError):
                link["client"].shutdown(socket.SHUT_RDWR)

    def finish_request(self, client, address):
        self._links.append(link := {"fate": None, "client": client})
        with contextlib.suppress(OSError), socket.create_connection(self._target) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=_answer, args=[server, client, link], daemon=True).start()
            with contextlib.suppress(OSError):  # a client that is killed resets its connection
                while data := client.recv(2**16):
                    link["fate"] = link["fate"] or self.on_request(data)
                    if link["fate"] == "cut":
                        break
                    if link["fate"] != "hold":
                        server.sendall(data)
            if link.get("is_hidden"):
                self._ended.wait()
            server.shutdown(socket.SHUT_RDWR)


def _answer(server, client, link):
    with contextlib.suppress(OSError):
        while (data := server.recv(2**16)) and link["fate"] != "no answer":
            if link["fate"] != "hold":
                client.sendall(data)
    with contextlib.suppress(OSError):
        if link["fate"] != "hold":
            client.shutdown(socket.SHUT_RDWR)

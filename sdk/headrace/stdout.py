"""Keeps a plugin's stdout for the handshake, which a stray `print` would otherwise break."""

import os
from typing import Final

COOKIE_NAME: Final = "CONDUIT_PLUGIN_MAGIC_COOKIE"
COOKIE: Final = "204e8e812c3a1bb73b838928c575b42a105dd2e9aa449be481bc4590486df53f"

handshake_fd: int | None = None
"""The real stdout, if a host started this process."""


def reserve_for_handshake() -> None:
    """If a host started this process, sends everything printed from now on to stderr."""
    global handshake_fd
    if os.environ.get(COOKIE_NAME) != COOKIE:
        return
    del os.environ[COOKIE_NAME]  # a program that the connector runs is not a plugin
    handshake_fd = os.dup(1)
    os.dup2(2, 1)

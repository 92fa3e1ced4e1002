"""The kinds of fault. Each strikes a running pipeline, and has passed when it returns."""

import contextlib
import os
import signal
import time

import psutil

from headrace.testing import eventually

_SHORT_SECONDS = (0.5, 2, 5)


def kill_host(pipeline, chance):
    pipeline.host.end()
    pipeline.start_host()


def kill_plugin(pipeline, chance):
    with contextlib.suppress(psutil.NoSuchProcess):
        _tested_plugin(pipeline).kill()


def kill_other_plugin(pipeline, chance):
    with contextlib.suppress(psutil.NoSuchProcess):
        _plugin(pipeline, "out" if pipeline.tested_id == "in" else "in").kill()


def kill_server(pipeline, chance):
    pipeline.tested.server.restart()


def freeze_host(pipeline, chance):
    _freeze([pipeline.host], chance)


def freeze_plugin(pipeline, chance):
    _freeze([_tested_plugin(pipeline)], chance)


def freeze_server(pipeline, chance):
    server = psutil.Process(pipeline.tested.server.process.pid)
    _freeze([server, *server.children(recursive=True)], chance)


def cut_connections(pipeline, chance):
    """Some lose a request, and some its answer. New ones fail too, for a while."""
    fates = chance.choice((["cut"], ["no answer"], ["cut", "no answer"]))
    seconds = chance.choice(_SHORT_SECONDS)
    for proxy in pipeline.site.proxies:
        proxy.on_request = lambda data: fates[len(data) % len(fates)]
    time.sleep(seconds)
    for proxy in pipeline.site.proxies:
        proxy.cut()
        proxy.on_request = lambda data: None


def silence_connections(pipeline, chance):
    """They stay silent for good, so each side has to notice by itself."""
    for proxy in pipeline.site.proxies:
        proxy.go_silent(hide_closing=True)


def fill_disk(pipeline, chance):
    """The host may give up, as long as a new one loses nothing."""
    with pipeline.site.full_disk():
        time.sleep(chance.choice((2, 5)))
    with contextlib.suppress(psutil.TimeoutExpired):
        assert pipeline.host.wait(2) == 1, pipeline.host.log
        pipeline.start_host()


def applicable(pipeline):
    kinds = [kill_host, kill_plugin, kill_other_plugin, freeze_host, freeze_plugin, fill_disk]
    kinds += [kill_server, freeze_server] * bool(pipeline.tested.server)
    kinds += [cut_connections, silence_connections] * bool(pipeline.site.proxies)
    return [kind for kind in kinds if kind.__name__ not in pipeline.tested.spared]


def _tested_plugin(pipeline):
    return _plugin(pipeline, pipeline.tested_id)


def _plugin(pipeline, id):
    def find():
        for plugin in pipeline.host.plugins():
            with contextlib.suppress(psutil.Error):
                if plugin.environ().get("CONDUIT_CONNECTOR_ID") == f"test:{id}":
                    return plugin
        return None

    return eventually(find, 60)


def _freeze(processes, chance):
    def send(number):
        for process in processes:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, number)

    send(signal.SIGSTOP)
    try:
        time.sleep(chance.choice((*_SHORT_SECONDS, 15)))
    finally:
        send(signal.SIGCONT)

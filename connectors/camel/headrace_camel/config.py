"""The settings, and the endpoints and options that would lose data."""

import re
from collections.abc import Mapping
from datetime import timedelta
from functools import cached_property

from headrace import DestinationConfig, Problems, Secret, SourceConfig, Template, setting
from headrace.jvm import JvmConfig
from headrace_camel.uri import SECRET_NAME, Uri, passwords_in, plain_name

_IN_MEMORY = {
    "browse",
    "caffeine-cache",
    "caffeine-loadcache",
    "dataset",
    "direct",
    "disruptor",
    "disruptor-vm",
    "reactive-streams",
    "seda",
    "spring-event",
    "stub",
}
_EARLY_COMPLETION = {"asyncConsumer": "true"}
_NO_EVIDENCE = {
    "throwExceptionOnFailure": "false",
    "deliveryPersistent": "false",
    "deliveryMode": "1",
    "fileExist": "Ignore",
    "useAsyncSend": "true",
    "requestRequiredAcks": "0",
}


class CamelConfig(JvmConfig):
    camel_route: Secret = setting("The endpoint's URI, with its options.")
    component: dict[str, str] = setting(
        "Any option of the URI's component. `#class:` and a name makes an object.",
        secret_keys=SECRET_NAME,
    )
    timeout: timedelta = setting(
        "How long Camel may take to connect, or over one exchange, before that is an outage.",
        default=timedelta(seconds=30),
    )

    @cached_property
    def uri(self) -> Uri:
        return Uri.parse(self.camel_route)

    def check(self) -> Problems:
        yield from super().check()
        for text in (self.camel_route, *self.component.values()):
            for password in passwords_in(text):
                Secret(password)  # Camel's messages quote the URI in spellings of their own
        if not self.timeout:
            yield "timeout", "must be more than 0"
        try:
            _ = self.uri
        except ValueError as error:
            yield "camelRoute", str(error)
        else:
            yield from self.check_endpoint()

    def check_endpoint(self) -> Problems:
        return iter(())

    def _refuse(self, options: Mapping[str, str], why: str) -> Problems:
        """Also looks inside values, where a broker's URL has options of its own."""
        given = {"camelRoute": "&".join(map("=".join, self.uri.options.items()))}
        given |= {f"component.{name}": f"{name}={text}" for name, text in self.component.items()}
        for where, text in given.items():
            for option, value in options.items():
                if re.search(rf"\b{option.lower()}={value.lower()}\b", plain_name(text)):
                    yield where, f"has {option}={value}, {why}; leave that out"


class CamelSourceConfig(SourceConfig, CamelConfig):
    collection: str = setting("The records' collection. By default, the URI's scheme.", default="")
    skip_headers: list[str] = setting(
        "Headers that are kept out of the metadata.",
        default=["Authorization", "Proxy-Authorization", "Cookie"],
    )

    def check_endpoint(self) -> Problems:
        yield from self._refuse(_EARLY_COMPLETION, "which consumes a message before its ack")
        if "premove" in self.uri.options:
            why = "with which a crash would hide a file that has no ack"
            yield "camelRoute", f"has preMove, {why}; leave that out"


class CamelDestinationConfig(DestinationConfig, CamelConfig):
    header: dict[str, Template] = setting(
        "A header for each exchange. It is left out where it comes out empty.",
        secret_keys=r"(?i)authorization|cookie|password|secret|token|api.?key",
    )
    copy_headers: bool = setting(
        "Whether the metadata `camel.header.*` becomes headers, except those that steer.",
        default=True,
    )
    reject_statuses: list[int] = setting(
        "The HTTP statuses that mean that the record is at fault.",
        default=[400, 409, 413, 415, 422],
    )

    def check_endpoint(self) -> Problems:
        scheme, options = self.uri.scheme, self.uri.options
        if scheme in _IN_MEMORY:
            advice = "name an endpoint that stores or delivers, or mock: or log: to discard"
            yield "camelRoute", f"{scheme}: holds exchanges only in memory; {advice}"
        yield from self._refuse(_NO_EVIDENCE, "with which a lost record would be acked")
        names_files = "filename" in options or "camelfilename" in map(str.lower, self.header)
        if scheme in ("file", "ftp", "ftps", "sftp") and names_files and "fileexist" not in options:
            choices = "add fileExist=Append, Override, Move or Fail"
            yield "camelRoute", f"names its files, so one record could replace another: {choices}"
        if not all(300 <= status < 600 for status in self.reject_statuses):
            yield "rejectStatuses", "must be statuses from 300 to 599"

"""A plugin that starts a JVM, logs from it, and sends texts through it."""

from headrace import Connector, Record, Secret, Source, SourceConfig, setting
from headrace.jvm import JvmConfig, Libraries, machine
from headrace.jvm.columns import Column, given, method
from headrace.jvm.machine import java

LIBRARIES = Libraries(("org.slf4j:slf4j-simple:1.7.36",))
STRING = "java.lang.String"


class Settings(SourceConfig, JvmConfig):
    password: Secret | None = setting("Logged by Java.", default=None)
    texts: str = setting("With bars between.", default="")


class OnJava(Source[Settings]):
    def open(self, position):
        machine.start(self.config, LIBRARIES)
        java("org.slf4j.LoggerFactory").getLogger("test").warn(f"warned of {self.config.password}")
        java("java.lang.System").out.println(f"printed {self.config.password}")
        items = java("java.util.ArrayList")([*self.config.texts.split("|"), None])
        row = {
            "texts": Column().texts(items),
            "blobs": Column(given(method(STRING, "getBytes", STRING), "UTF-8")).blobs(items),
            "numbers": Column(method(STRING, "length")).numbers(items.subList(0, len(items) - 1)),
        }
        self.due = [Record(b"1", after=row)]

    def read(self, limit, timeout):
        due, self.due = self.due, []
        return due


if __name__ == "__main__":
    Connector(name="java", summary="Runs Java.", source=OnJava).serve()

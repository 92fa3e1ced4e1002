"""Reads one value from each of many Java objects, in a loop that runs inside the JVM.

A call from Python to Java costs microseconds, so a batch crosses as a few arrays.
"""

import secrets
from collections.abc import Callable
from functools import cache, reduce
from typing import Any

from headrace.jvm.machine import java

type Step = Any
"""A `java.lang.invoke.MethodHandle`."""

# No data can be made to hold these, since they are never shown.
_SEPARATOR, _NULL = secrets.token_urlsafe(12), secrets.token_urlsafe(12)


def method(owner: str, name: str, *parameters: str) -> Step:
    """A public method, or a constructor if `name` is `new`. `parameters` are Java's class names."""
    lookup = java("java.lang.invoke.MethodHandles").publicLookup()
    kind, types = java(owner).class_, [java(parameter).class_ for parameter in parameters]
    if name == "new":
        return lookup.unreflectConstructor(kind.getConstructor(*types))
    return lookup.unreflect(kind.getMethod(name, *types))


def given(step: Step, *arguments: Any) -> Step:
    """The step with all but its first argument filled in. `step.bindTo` fills in the first."""
    values = java("java.lang.Object")[:](arguments)
    return java("java.lang.invoke.MethodHandles").insertArguments(step, 1, values)


def drain(step: Step) -> Callable[[int], Any]:
    """A function that repeats a step of no arguments until it gives null, or so many times.

    It returns the results as a Java list.
    """
    supplier, stream = _implement("Supplier", step), java("java.util.stream.Stream")
    is_there = _implement("Predicate", method("java.util.Objects", "nonNull", "java.lang.Object"))
    return lambda most: stream.generate(supplier).limit(most).takeWhile(is_there).toList()


class Column:
    """Steps of one argument each, applied in turn. A null skips the steps that remain."""

    def __init__(self, *steps: Step) -> None:
        text = method("java.util.Objects", "toString", "java.lang.Object", "java.lang.String")
        latin = method("java.lang.String", "new", "byte[]", "java.nio.charset.Charset")
        latin = given(latin, java("java.nio.charset.StandardCharsets").ISO_8859_1)
        value, marking_nulls = _chain(*steps), _loose(given(text, _NULL))
        then = java("java.lang.invoke.MethodHandles").filterReturnValue
        self._value = _implement("Function", value)
        self._number = _implement("ToLongFunction", value)
        self._text = _implement("Function", then(value, marking_nulls))
        self._blob = _implement("Function", then(_chain(value, latin), marking_nulls))

    def objects(self, items: Any) -> Any:
        """A Java list. `items` is a Java collection, as in the other methods."""
        return items.stream().map(self._value).toList()

    def flattened(self, items: Any) -> Any:
        """For values that are collections: one Java list of all their members."""
        return items.stream().map(self._value).flatMap(_members()).toList()

    def numbers(self, items: Any) -> list[int]:
        """For whole numbers that are never null."""
        array = items.stream().mapToLong(self._number).toArray()
        return memoryview(bytes(memoryview(array))).cast("q").tolist() if len(array) else []

    def texts(self, items: Any) -> list[str | None]:
        """What `toString` makes of each value."""
        parts = _join(items, self._text, "UTF-8").decode().split(_SEPARATOR)
        return _with_nulls(parts[:-1], _NULL)

    def blobs(self, items: Any) -> list[bytes | None]:
        """For values of the type `byte[]`."""
        parts = _join(items, self._blob, "ISO-8859-1").split(_SEPARATOR.encode())
        return _with_nulls(parts[:-1], _NULL.encode())


@cache
def _members() -> Any:
    return _implement("Function", method("java.util.Collection", "stream"))


def _chain(*steps: Step) -> Step:
    handles, anything = java("java.lang.invoke.MethodHandles"), java("java.lang.Object").class_
    is_null, same = method("java.util.Objects", "isNull", "java.lang.Object"), handles.identity
    guarded = (handles.guardWithTest(is_null, same(anything), _loose(step)) for step in steps)
    return reduce(handles.filterReturnValue, guarded, same(anything))


def _loose(step: Step) -> Step:
    return step.asFixedArity().asType(step.type().generic())


def _implement(interface: str, step: Step) -> Any:
    kind = java(f"java.util.function.{interface}").class_
    return java("java.lang.invoke.MethodHandleProxies").asInterfaceInstance(kind, step)


def _join(items: Any, to_text: Any, encoding: str) -> bytes:
    """Each text is followed by the separator."""
    if items.isEmpty():
        return b""
    joining = java("java.util.stream.Collectors").joining(_SEPARATOR, "", _SEPARATOR)
    return bytes(memoryview(items.stream().map(to_text).collect(joining).getBytes(encoding)))


def _with_nulls(parts: list[Any], null: object) -> list[Any]:
    return [None if part == null else part for part in parts] if null in parts else parts

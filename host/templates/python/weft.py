"""Weft's plugin interface with Python values in place of JSON text. wit/plugin.wit has the rules.

The module's top level runs once, when the plugin is built: import everything there, and take random
values from `secrets`, since `random` would start from the same seed in every run.
"""

import json
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, TypedDict, TypeVar

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports.interceptor import Description
from wit_world.imports import cluster, context, manifests
from wit_world.imports.types import Identity, Severity

T = TypeVar("T")

release = context.release
namespace = context.namespace
version = context.version
online = context.online
managed = context.managed


class Needs(TypedDict, total=False):
    """What a plugin asks of its step."""

    kinds: list[str]
    write: list[str]
    read: list[str]
    add: bool
    discard: bool
    rename: bool
    recreate: bool
    secrets: bool
    generates: bool


class Error(Exception):
    """Ends the run with a message. From the host, `kind` is denied, invalid, offline, forbidden or other."""

    def __init__(self, message: str, kind: str = "other") -> None:
        super().__init__(message)
        self.kind = kind


def _ask(call: Callable[..., T], *arguments: object) -> T:
    try:
        return call(*arguments)
    except Err as refusal:
        kind = type(refusal.value).__name__.removeprefix("Error_").lower()
        raise Error(getattr(refusal.value, "value", "this run has no live state"), kind) from None


def pointer(*keys: str | int) -> str:
    """A JSON pointer, with each key escaped."""
    return "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in keys)


def config_with(required: Sequence[str] = (), **properties: dict[str, Any]) -> dict[str, Any]:
    """The JSON Schema of a config that has these keys and no others."""
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


class Snapshot:
    """An object that can only be read."""

    def __init__(self, handle: cluster.Snapshot | manifests.Object) -> None:
        self._readable = handle

    @property
    def identity(self) -> Identity:
        """Its group, version, kind, namespace and name."""
        return self._readable.identity()

    def get(self, at: str, default: Any = None) -> Any:
        """The value at a pointer, or `default` if it is absent or null."""
        value = json.loads(_ask(self._readable.get, at) or "null")
        return default if value is None else value

    def label(self, key: str) -> str | None:
        value: str | None = self.get(pointer("metadata", "labels", key))
        return value

    def annotation(self, key: str) -> str | None:
        value: str | None = self.get(pointer("metadata", "annotations", key))
        return value


class Object(Snapshot):
    """An object on its way to the cluster. It stays in the host, and is edited by pointer."""

    def __init__(self, handle: manifests.Object) -> None:
        super().__init__(handle)
        self._handle = handle

    def set(self, at: str, value: object) -> None:
        """Sets a value, creating its parents. In a list, an index replaces and `-` appends."""
        _ask(self._handle.set, at, json.dumps(value))

    def insert(self, at: str, value: object) -> None:
        """Inserts into a list, before the index that ends the pointer."""
        _ask(self._handle.insert, at, json.dumps(value))

    def remove(self, at: str) -> None:
        _ask(self._handle.remove, at)

    def set_label(self, key: str, value: str) -> None:
        self.set(pointer("metadata", "labels", key), value)

    def set_annotation(self, key: str, value: str) -> None:
        self.set(pointer("metadata", "annotations", key), value)

    def pod_specs(self) -> list[str]:
        """Pointers to its pod specs, whatever its kind."""
        return self._handle.pod_specs()

    def containers(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """A pointer to each container, with a copy of it."""
        for spec in self.pod_specs():
            for field in ("initContainers", "containers", "ephemeralContainers"):
                for index, container in enumerate(self.get(f"{spec}/{field}", [])):
                    yield f"{spec}/{field}/{index}", container

    def live(self) -> Snapshot | None:
        """The same object in the cluster; None if it does not exist yet, or the run is offline."""
        twin = _ask(self._handle.live) if online() else None
        return Snapshot(twin) if twin else None

    def info(self, at: str, message: str) -> None:
        self._handle.report(Severity.INFO, at, message)

    def warn(self, at: str, message: str) -> None:
        self._handle.report(Severity.WARNING, at, message)

    def error(self, at: str, message: str) -> None:
        """The run stops once this step has returned."""
        self._handle.report(Severity.ERROR, at, message)

    def require_recreate(self, reason: str) -> None:
        _ask(self._handle.require_recreate, reason)

    def discard(self) -> None:
        _ask(self._handle.discard)


def inputs(kind: str) -> list[Snapshot]:
    """Every object of a kind in the set, selected or not. A kind is written `Deployment.apps`."""
    return [Snapshot(handle) for handle in manifests.inputs(kind)]


def add(value: dict[str, Any]) -> Object:
    return Object(_ask(manifests.add, json.dumps(value)))


def lookup(kind: str, namespace: str | None, name: str) -> Snapshot | None:
    found = _ask(cluster.lookup, kind, namespace, name)
    return Snapshot(found) if found else None


def search(kind: str, namespace: str | None = None, labels: str = "") -> list[Snapshot]:
    return [Snapshot(handle) for handle in _ask(cluster.search, kind, namespace, labels)]


def warn(message: str) -> None:
    """A warning about the set as a whole."""
    manifests.report(Severity.WARNING, message)


def error(message: str) -> None:
    """An error about the set as a whole. The run stops once this step has returned."""
    manifests.report(Severity.ERROR, message)


class Plugin:
    """Subclass this. The first line of the subclass's docstring is the plugin's summary."""

    name: ClassVar[str]
    version: ClassVar[str]
    config_schema: ClassVar[dict[str, Any] | None] = None

    def __init__(self, config: dict[str, Any]) -> None:
        self.config = config

    def needs(self) -> Needs:
        """By default a plugin sees every kind, and may only read and report."""
        return {}

    def visit(self, obj: Object) -> None:
        """Handles one selected object."""

    def run(self, objects: list[Object]) -> None:
        """Handles all selected objects. Override it when the work is about the set as a whole."""
        for obj in objects:
            # Asking first also tells the host which object a crash belongs to.
            identity = obj.identity
            try:
                self.visit(obj)
            except Error as failure:
                raise Error(f"{identity.kind}/{identity.name}: {failure}") from None


def _guarded(work: Callable[[], T]) -> T:
    try:
        return work()
    except Error as failure:
        raise Err(str(failure)) from None
    except Exception as crash:
        traceback.print_exc()
        context.abort(f"{type(crash).__name__}: {crash}")
        raise


def export(plugin: type[Plugin]) -> type[exports.Interceptor]:
    """Assign the result to `Interceptor` in plugin.py."""

    class Interceptor(exports.Interceptor):
        def describe(self) -> Description:
            schema = None if plugin.config_schema is None else json.dumps(plugin.config_schema)
            return Description(plugin.name, plugin.version, (plugin.__doc__ or "").strip().split("\n")[0], schema)

        def configure(self, config: str) -> str:
            return _guarded(lambda: json.dumps(plugin(json.loads(config)).needs()))

        def intercept(self, config: str) -> None:
            _guarded(lambda: plugin(json.loads(config)).run([Object(handle) for handle in manifests.objects()]))

    return Interceptor

"""Weft's plugin interface with Python values in place of JSON text. wit/plugin.wit has the rules.

The module's top level runs once, when the plugin is built. Read data files there. Take random values
from `secrets`, since `random` would start from the same seed in every run.

`weft plugin build` knows by these words that this file needs the world plugin-with-hooks.
"""

import json
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple, TypedDict, TypeVar

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import readiness as _readiness
from wit_world.exports.interceptor import Description
from wit_world.imports import cluster, context, manifests
from wit_world.imports import plan as _plan
from wit_world.imports.types import Identity, Severity

T = TypeVar("T")

release = context.release
namespace = context.namespace
version = context.version
online = context.online
managed = context.managed
field_manager = context.field_manager
log = context.log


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
    per_object: bool
    whole_set: bool
    admission_kinds: list[str]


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
        offline = "this run has no live state; give it `--cluster` or `--live`"
        raise Error(getattr(refusal.value, "value", offline), kind) from None


def _text(what: str, value: object) -> str:
    if not isinstance(value, str):
        raise Error(f"{what} must be a str, not {type(value).__name__}")
    return value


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

    @property
    def namespaced(self) -> bool | None:
        """Whether objects of this kind live in a namespace; None when that is not known."""
        return self._handle.namespaced()

    def set(self, at: str, value: object) -> None:
        """Sets a value, creating its parents. In a list, an index replaces and `-` appends."""
        _ask(self._handle.set, at, json.dumps(value))

    def insert(self, at: str, value: object) -> None:
        """Inserts into a list, before the index that ends the pointer."""
        _ask(self._handle.insert, at, json.dumps(value))

    def remove(self, at: str) -> None:
        _ask(self._handle.remove, at)

    def merge(self, at: str, patch: object) -> None:
        """Merges a patch into the value at a pointer as `kubectl patch` does, matching list items by their keys."""
        _ask(self._handle.merge, at, json.dumps(patch))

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

    def keep(self, at: str) -> None:
        """Leaves the fields at or under a pointer as they are live. The step needs `live: true`."""
        _ask(self._handle.keep, at, manifests.KeepRule_Always())

    def keep_placeholders(self, at: str) -> None:
        """Like `keep`, but only for the empty values that another manager has filled."""
        _ask(self._handle.keep, at, manifests.KeepRule_Placeholder())

    def keep_managed_by(self, at: str, manager: str) -> None:
        """Like `keep`, but only for the fields that this field manager holds."""
        _ask(self._handle.keep, at, manifests.KeepRule_ManagedBy(_text("a field manager", manager)))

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


@dataclass(frozen=True)
class Verdict:
    """What `Plugin.assess` returns: READY, NO_OPINION, NO_STATUS, `waiting(reason)` or `failed(reason)`."""

    _raw: _readiness.Verdict


READY = Verdict(_readiness.Verdict_Ready())
"""The apply may go on, and prune what the object replaces."""
NO_OPINION = Verdict(_readiness.Verdict_NoOpinion())
"""An earlier step decides, or else Weft's own rules do."""
NO_STATUS = Verdict(_readiness.Verdict_NoStatus())
"""Its controller has yet to write a status. A new object is waited for during the grace period."""


def waiting(reason: str) -> Verdict:
    """The apply waits for the object, until its timeout."""
    return Verdict(_readiness.Verdict_Waiting(_text("a reason", reason)))


def failed(reason: str) -> Verdict:
    """Waiting will not help, so the apply fails."""
    return Verdict(_readiness.Verdict_Failed(_text("a reason", reason)))


class FieldChange(NamedTuple):
    """None stands for an absent value. A Secret's values are `***` without the `secrets` grant."""

    path: str
    old: Any
    new: Any


class Change:
    """What a plan does with one object."""

    def __init__(self, handle: _plan.Change) -> None:
        self._handle = handle

    @property
    def identity(self) -> Identity:
        """Its group, version, kind, namespace and name."""
        return self._handle.identity()

    @property
    def action(self) -> str:
        """create, update, recreate, delete, retain, unchanged or blocked. More may come."""
        return self._handle.action()

    @property
    def is_hook(self) -> bool:
        """Whether the plan runs the object as a hook, which is created or recreated each time."""
        return self._handle.is_hook()

    def fields(self) -> list[FieldChange]:
        return [FieldChange(field["path"], field["old"], field["new"]) for field in json.loads(self._handle.fields())]

    def desired(self) -> Snapshot | None:
        """The object as the pipeline made it; None if it has left the release."""
        found = self._handle.desired()
        return Snapshot(found) if found else None

    def live(self) -> Snapshot | None:
        """The object as it is now; None if it does not exist yet."""
        found = self._handle.live()
        return Snapshot(found) if found else None

    def new_images(self) -> list[str]:
        """The images that the desired object uses and the live one does not, sorted."""
        return self._handle.new_images()

    def info(self, at: str, message: str) -> None:
        self._handle.report(Severity.INFO, at, message)

    def warn(self, at: str, message: str) -> None:
        self._handle.report(Severity.WARNING, at, message)

    def error(self, at: str, message: str) -> None:
        """Refuses the plan. An empty pointer is the whole object."""
        self._handle.report(Severity.ERROR, at, message)


@dataclass(frozen=True)
class Plan:
    """What Weft is about to do."""

    operation: str
    """install, upgrade, rollback, delete or repair. More may come."""
    changes: list[Change]
    """One for each object that the step selects, whether or not it changes."""


def matches_labels(selector: str, labels: dict[str, str]) -> bool:
    """Whether labels match a selector, such as `tier=web,env in (a,b)`."""
    return _ask(_plan.matches_labels, selector, json.dumps(labels))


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


def admission() -> dict[str, Any] | None:
    """At admission, the request: a map with `operation`, `userInfo`, `subResource` and `dryRun`."""
    request = context.admission()
    return None if request is None else dict(json.loads(request))


def kube_version() -> str | None:
    """The cluster's version, such as `v1.34.3`. Offline it is what `--kube-version` says, if anything."""
    return _ask(context.kube_version)


def serves(api: str) -> bool | None:
    """Whether an API such as `apps/v1` or `apps/v1/Deployment` is served; None if an offline run cannot tell."""
    return _ask(context.serves, api)


def resource_name(api_version: str, kind: str) -> str | None:
    """The name of a kind's resource, such as `deployments`; None if the kind is not known."""
    return _ask(context.resource_name, api_version, kind)


def has_field(api_version: str, kind: str, at: str) -> bool | None:
    """Whether a kind's schema has a field; None if no schema is known, or it allows any field there."""
    return _ask(context.has_field, api_version, kind, at)


def warn(message: str) -> None:
    """A warning about the set, or the plan, as a whole."""
    manifests.report(Severity.WARNING, message)


def error(message: str) -> None:
    """An error about the set as a whole, which stops the run. In a review, it refuses the plan."""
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
            _about(obj, partial(self.visit, obj))

    def assess(self, obj: Snapshot) -> Verdict:
        """Define this to judge whether a live object is ready. An exception fails the apply."""
        raise NotImplementedError

    def review(self, plan: Plan) -> None:
        """Define this to read the finished plan. `Change.error` and `weft.error` refuse it."""
        raise NotImplementedError


def _about(obj: Snapshot, work: Callable[[], T]) -> T:
    # Asking first also tells the host which object a crash belongs to.
    identity = obj.identity
    try:
        return work()
    except Error as failure:
        raise Error(f"{identity.kind}/{identity.name}: {failure}") from None


def _defines(plugin: Plugin, name: str) -> bool:
    method = getattr(plugin, name)
    return callable(method) and getattr(method, "__func__", None) is not getattr(Plugin, name)


def _check_callbacks(plugin: Plugin) -> None:
    """Nothing else would notice a callback whose name is misspelt."""
    callbacks = ("visit", "run", "assess", "review")
    for name in (name for name in (*callbacks, "needs") if not _defines(plugin, name)):
        slips = [sorted(name[:index] + name[index + 1 :]) for index in range(len(name) + 1)]
        for slip in (key for key in dir(type(plugin)) if key != name and sorted(key.lower()) in slips):
            warn(f"`{slip}` is never called by Weft; did you mean `{name}`?")
    if not any(_defines(plugin, name) for name in callbacks):
        raise Error("the plugin does nothing: it has no `visit`, `run`, `assess` or `review`")


def _needs(plugin: Plugin) -> dict[str, object]:
    _check_callbacks(plugin)
    needs = {key.replace("_", "-"): value for key, value in plugin.needs().items()}
    return {**needs, "readiness": _defines(plugin, "assess"), "review": _defines(plugin, "review")}


def _assess(plugin: Plugin, handles: list[cluster.Snapshot]) -> list[_readiness.Verdict]:
    def judge(obj: Snapshot) -> _readiness.Verdict:
        verdict: object = plugin.assess(obj)
        if not isinstance(verdict, Verdict):
            raise Error(f"`assess` must return a verdict such as weft.READY, not {type(verdict).__name__}")
        return verdict._raw

    return [_about(obj, partial(judge, obj)) for obj in map(Snapshot, handles)]


def _review(review: Callable[[Plan], object]) -> None:
    # Otherwise `return False`, or a coroutine that nothing runs, would let the plan through.
    result = review(Plan(_plan.operation(), [Change(handle) for handle in _plan.changes()]))
    if result is not None:
        raise Error(f"`review` must return None, not {type(result).__name__}; call `error` to refuse a plan")


def _guarded(work: Callable[[], T]) -> T:
    try:
        return work()
    except Error as failure:
        raise Err(str(failure)) from None
    except Exception as crash:
        context.abort("\n".join([f"{type(crash).__name__}: {crash}", *_own_frames(crash)]))
        raise


def _own_frames(crash: Exception) -> Iterator[str]:
    folder = __file__.removesuffix("weft.py")
    for frame, line in reversed(list(traceback.walk_tb(crash.__traceback__))):
        code = frame.f_code
        if code.co_filename.startswith(folder) and code.co_filename != __file__:
            yield f"  at {code.co_name} ({code.co_filename.removeprefix(folder)}:{line})"


def export(plugin: type[Plugin]) -> type[exports.Interceptor]:
    """Assign the result to `Interceptor` in plugin.py."""

    class Interceptor(exports.Interceptor):
        def describe(self) -> Description:
            schema = None if plugin.config_schema is None else json.dumps(plugin.config_schema)
            return Description(plugin.name, plugin.version, (plugin.__doc__ or "").strip().split("\n")[0], schema)

        def configure(self, config: str) -> str:
            return _guarded(lambda: json.dumps(_needs(plugin(json.loads(config)))))

        def intercept(self, config: str) -> None:
            _guarded(lambda: plugin(json.loads(config)).run([Object(handle) for handle in manifests.objects()]))

        class Readiness(exports.Readiness):
            def assess(self, config: str, objects: list[cluster.Snapshot]) -> list[_readiness.Verdict]:
                return _guarded(lambda: _assess(plugin(json.loads(config)), objects))

        class Review(exports.Review):
            def review(self, config: str) -> None:
                _guarded(lambda: _review(plugin(json.loads(config)).review))

    return Interceptor

"""What `weft plugin build` compiles: plugin.py, with every export of the world plugin-with-hooks."""

import json
from typing import Any

from wit_world.imports import manifests
from wit_world.imports.types import Severity

import plugin
import weft_imports

weft_imports.keep_sources()


class _Absent:
    def assess(self, config: str, objects: object) -> None:
        raise NotImplementedError

    def review(self, config: str) -> None:
        raise NotImplementedError


def _export(name: str) -> Any:
    """`weft.export` puts the hooks inside the interceptor. A plugin that does without weft.py has them beside it."""
    return getattr(plugin.Interceptor, name, None) or getattr(plugin, name, _Absent)


Readiness, Review = _export("Readiness"), _export("Review")
_HOOKS = {"readiness": Readiness is not _Absent, "review": Review is not _Absent}
_Base: Any = plugin.Interceptor


class Interceptor(_Base):  # type: ignore[misc]
    def configure(self, config: str) -> str:
        needs = _HOOKS | json.loads(super().configure(config))
        # This cannot be an error, because a plugin from before hooks may use such a name for something else.
        for hook, name in (("readiness", "assess"), ("review", "review")):
            if callable(getattr(plugin, name, None)) and not needs[hook]:
                manifests.report(Severity.WARNING, f"`{name}` is not a method of the plugin, so it is not a hook")
        return json.dumps(needs)

"""Makes an `import` inside a function work in a built plugin, which has no files to import from."""

import importlib.util
import re
import sys
import zlib
from collections.abc import Iterator
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec
from pathlib import Path

_IMPORT = re.compile(rb"^[ \t]*(?:from[ \t]+(\w+)|import[ \t]+(\w[\w., \t]*))", re.MULTILINE)
# These are imported by Python's C code, where no search of the source finds them.
_HIDDEN = ["_strptime", "_pylong", "copyreg", "encodings", "warnings"]
# These are large, and need a terminal, threads or a network. One that the plugin has loaded already still works.
_USELESS = {"_pyrepl", "asyncio", "doctest", "multiprocessing", "pdb", "pydoc", "pydoc_data", "tkinter", "unittest"}


class _Kept(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    def __init__(self) -> None:
        self.paths: dict[str, str] = {}
        self.sources: dict[str, bytes] = {}

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return importlib.util.spec_from_loader(fullname, self) if fullname in self.paths else None

    def get_filename(self, fullname: str) -> str:
        return self.paths[fullname]

    def get_data(self, path: str) -> bytes:
        if path not in self.sources:
            raise FileNotFoundError(f"{path}: a plugin can read a file only at the top level of a module")
        return zlib.decompress(self.sources[path])


def _files(name: str) -> Iterator[tuple[str, Path]]:
    """The modules of a top-level module or package, by name."""
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return
    if spec and spec.submodule_search_locations:
        for folder in map(Path, spec.submodule_search_locations):
            for file in folder.rglob("*.py"):
                yield ".".join([name, *file.relative_to(folder).with_suffix("").parts]).removesuffix(".__init__"), file
    elif spec and spec.origin and spec.origin.endswith(".py"):
        yield name, Path(spec.origin)


def keep_sources() -> None:
    """Keeps the source of each module that a loaded one names in an `import`, directly or through others."""
    kept, seen = _Kept(), set(_USELESS)
    waiting = [name.partition(".")[0] for name in sys.modules] + _HIDDEN
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        for module, file in _files(name):
            source = file.read_bytes()
            for single, several in _IMPORT.findall(source):
                waiting += re.findall(r"(?:^|,)\s*(\w+)", (single or several).decode())
            if module not in sys.modules:
                kept.paths[module], kept.sources[str(file)] = str(file), zlib.compress(source, 1)
    sys.meta_path.append(kept)

"""Prints one table from the files that read.py wrote for several versions of Kubernetes, oldest first.

A kind or a field gets `since`, the first minor version that may have it, and `removed`, the first that is known not to.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Schema = dict[str, Any]
ByVersion = dict[int, dict[str, Schema]]


def with_lifetimes(history: ByVersion) -> dict[str, Schema]:
    """The newest form of each entry."""
    entries = {}
    for name in sorted({name for known in history.values() for name in known}):
        present = [minor for minor, known in history.items() if name in known]
        entry = dict(history[present[-1]][name])
        if earlier := [minor for minor in history if minor < present[0]]:
            entry["since"] = earlier[-1] + 1
        if later := [minor for minor in history if minor > present[-1]]:
            entry["removed"] = later[0]
        entries[name] = entry
    return entries


def combined_type(forms: dict[int, Schema]) -> Schema:
    schema = dict(forms[max(forms)])
    if "properties" in schema:
        schema["properties"] = with_lifetimes({minor: form.get("properties", {}) for minor, form in forms.items()})
    return schema


def references(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        if isinstance(value.get("$ref"), str):
            yield value["$ref"]
        for child in value.values():
            yield from references(child)


def one_to_a_line(entries: dict[str, Schema]) -> str:
    compact = (",", ":")
    return ",\n".join(f'"{name}":{json.dumps(entries[name], separators=compact)}' for name in sorted(entries))


def main() -> None:
    servers = {server["minor"]: server for server in (json.loads(Path(path).read_text()) for path in sys.argv[1:])}
    kinds = with_lifetimes({minor: server["kinds"] for minor, server in servers.items()})
    types: dict[str, Schema] = {}
    wanted = set(references(kinds))
    while wanted:
        name = wanted.pop()
        forms = {minor: server["types"][name] for minor, server in servers.items() if name in server["types"]}
        types[name] = combined_type(forms)
        wanted |= set(references(types[name])) - types.keys()
    print(f'{{"oldest":{min(servers)},"newest":{max(servers)},')
    print(f'"kinds":{{\n{one_to_a_line(kinds)}\n}},\n"types":{{\n{one_to_a_line(types)}\n}}}}')


if __name__ == "__main__":
    main()

"""Writes the kinds and types of the server in KUBECONFIG to a file, without their descriptions."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

KEYWORDS = [
    "type",
    "format",
    "enum",
    "required",
    "x-kubernetes-list-type",
    "x-kubernetes-list-map-keys",
    "x-kubernetes-patch-merge-key",
    "x-kubernetes-patch-strategy",
]


def get(path: str) -> Any:
    return json.loads(subprocess.run(["kubectl", "get", "--raw", path], check=True, capture_output=True).stdout)


def short_name(name: str) -> str:
    """`io.k8s.api.core.v1.Pod` becomes `core.v1.Pod`."""
    return ".".join(name.split(".")[-3:])


def reduced(schema: Schema) -> Schema:
    result = {key: schema[key] for key in KEYWORDS if key in schema}
    if reference := schema.get("allOf", [schema])[0].get("$ref"):
        result["$ref"] = short_name(reference)
    if schema.get("default"):
        result["default"] = schema["default"]
    for key in ["items", "additionalProperties"]:
        if key in schema:
            result[key] = reduced(schema[key])
    if "properties" in schema:
        result["properties"] = {name: reduced(field) for name, field in schema["properties"].items()}
    return result


def main() -> None:
    kinds: dict[str, Schema] = {}
    types: dict[str, Schema] = {}
    for path in get("/openapi/v3")["paths"]:
        if path != "api/v1" and not (path.startswith("apis/") and path.count("/") == 2):
            continue
        schemas = get(f"/openapi/v3/{path}")["components"]["schemas"]
        types |= {short_name(name): reduced(schema) for name, schema in schemas.items()}
        type_of = {
            served["kind"]: short_name(name)
            for name, schema in schemas.items()
            for served in schema.get("x-kubernetes-group-version-kind", [])
        }
        for resource in get(f"/{path}")["resources"]:
            if "/" not in resource["name"]:
                api = f"{path.split('/', 1)[1]}/{resource['kind']}"
                kinds[api] = {"resource": resource["name"], "$ref": type_of[resource["kind"]]}
    minor = int(get("/version")["minor"])
    Path(sys.argv[1]).write_text(json.dumps({"minor": minor, "kinds": kinds, "types": types}))


if __name__ == "__main__":
    main()

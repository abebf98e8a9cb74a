"""The controller, under the RBAC that it prints for itself."""

import contextlib
import json
import os
import re
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from inputs import APPLICATION, Json, installed
from measure import LIMIT_SECONDS, MEGABYTE, control_plane, output_of, require, row, wait_for_quiet

RELEASES = 200
INTERVAL_SECONDS = 30
SECRET = "---\napiVersion: v1\nkind: Secret\nmetadata: {{name: {name}}}\nstringData: {{token: token-of-{name}}}\n"
WRITE = re.compile(r'^apiserver_request_total\{.*dry_run="".*resource="(\w+)".*verb="(?!GET|LIST|WATCH)\w+".*\} (\S+)$')


def create(items: list[Json]) -> None:
    output_of("kubectl create --validate=false -f -", json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))


def source(name: str) -> Json:
    data = {"all.yaml": (APPLICATION + SECRET).format(name=name, replicas=1, tag=1)}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"source-of-{name}"}, "data": data}


def release(name: str) -> Json:
    where = {"configMap": {"name": f"source-of-{name}"}}
    spec = {"source": where, "serviceAccountName": "default", "interval": f"{INTERVAL_SECONDS}s"}
    return {"apiVersion": "weft.dev/v1alpha1", "kind": "Release", "metadata": {"name": name}, "spec": spec}


def writes() -> Counter[str]:
    """What anyone has written so far, by resource, apart from Leases."""
    counts: Counter[str] = Counter()
    for match in map(WRITE.match, output_of("kubectl get --raw /metrics").splitlines()):
        if match and match[1] != "leases":
            counts[match[1]] += int(float(match[2]))
    return counts


@contextlib.contextmanager
def controller() -> Iterator[int]:
    """Gives its process id."""
    with control_plane(), open("controller.log", "w") as log:
        output_of("kubectl apply --server-side -f -", output_of("weft controller manifests"))
        output_of("kubectl create rolebinding deployer --clusterrole edit --serviceaccount default:default")
        config = json.loads(Path(os.environ["KUBECONFIG"]).read_text())
        config["users"][0]["user"]["token"] = output_of("kubectl create token weft-controller -n weft-system").strip()
        Path("controller").write_text(json.dumps(config))
        line = "weft controller run --kubeconfig controller --listen 127.0.0.1:0"
        with subprocess.Popen(line.split(), stderr=log) as process:
            try:
                yield process.pid
            finally:
                process.terminate()


def peak_of(process: int) -> int:
    return int(Path(f"/proc/{process}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def run() -> None:
    names = [f"app-{number}" for number in range(RELEASES)]
    with controller() as process:
        create([source(name) for name in names])
        wait_for_quiet()
        started = time.perf_counter()
        create([release(name) for name in names])
        while output_of("kubectl get releases --no-headers").count(" True ") < RELEASES:
            require(time.perf_counter() - started < LIMIT_SECONDS, "the Releases did not become Ready")
            time.sleep(1)
        seconds = time.perf_counter() - started
        require(len(installed("default")) == 4 * RELEASES, "objects are missing")
        wait_for_quiet()
        before = writes()
        time.sleep(2 * INTERVAL_SECONDS)
        at_rest = writes() - before
        require(before["releases"] > 0, "the server's count of writes cannot be read")
        peak = peak_of(process)
    result = f"writes at rest: {dict(at_rest) or 'none'}"
    is_met = seconds <= 60 and peak < 200 * MEGABYTE and not at_rest
    figures = f"{seconds:.1f} s, {peak / MEGABYTE:.0f} MB"
    row(f"{RELEASES} Releases of 5 objects become Ready", figures, "", result, "60 s, 200 MB", is_met=is_met)

"""How long a small Release takes to become Ready, alone and beside Releases that are slow, huge or failing."""

import json
import statistics
import time

from fleet import controller, create, peak_of, release, source
from inputs import Json
from measure import LIMIT_SECONDS, MEGABYTE, output_of, require, row, wait_for_quiet

ROUNDS = 9
SLOW = "{% for a in range(300) %}{% for b in range(300) %}{% endfor %}{% endfor %}"
HUGE = """{% for n in range(50000) %}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: 'c-{{ n }}'}}
{% endfor %}
"""
FAILING = "{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {type: Wrong, ports: [{port: 1}]}}"
# For each kind: how many Releases, their template, how many components use it, and the reasons that they may report.
NEIGHBOURS = {
    "slow": (2, SLOW, 3000, {"", "RenderFailed"}),
    "huge": (2, HUGE, 1, {"RenderFailed"}),
    "failing": (20, FAILING, 1, {"PlanBlocked"}),
}


def package(name: str, template: str, count: int) -> Json:
    components = [{"name": f"c{number}", "path": "a.yaml.j2"} for number in range(count)]
    file = {"apiVersion": "weft.dev/v1", "kind": "Package", "name": "a", "version": "1.0.0", "components": components}
    return source(name) | {"data": {"package.yaml": json.dumps(file), "a.yaml.j2": template}}


def seconds_until_ready(name: str) -> float:
    create([source(name)])
    started = time.perf_counter()
    create([release(name)])
    output_of(f"kubectl wait --for condition=Ready release/{name} --timeout {LIMIT_SECONDS}s")
    return time.perf_counter() - started


def run() -> None:
    with controller() as process:
        seconds_until_ready("first")
        wait_for_quiet()
        alone = statistics.median(seconds_until_ready(f"alone-{number}") for number in range(ROUNDS))
        expected = {}
        for kind, (releases, template, components, reasons) in NEIGHBOURS.items():
            for name in (f"{kind}-{number}" for number in range(releases)):
                create([package(name, template, components), release(name)])
                expected[name] = reasons
        crowded = [seconds_until_ready(f"crowded-{number}") for number in range(ROUNDS)]
        for name, reasons in expected.items():
            reason = output_of(f"kubectl get release {name} -o jsonpath={{.status.conditions[-1:].reason}}")
            require(reason in reasons, f"{name} reports {reason or 'nothing'}")
        peak = peak_of(process)
    median, slowest = statistics.median(crowded), max(crowded)
    figures = f"{median:.1f} s, {peak / MEGABYTE:.0f} MB"
    result = f"{median / alone:.1f} times the time; the slowest took {slowest:.1f} s"
    work = "A small Release becomes Ready beside 24 bad ones"
    row(work, figures, f"itself alone: {alone:.1f} s", result, "5 s", is_met=slowest <= 5)

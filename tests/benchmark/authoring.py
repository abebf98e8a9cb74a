"""An edit, a build and a test of the starter plugin, in each language."""

import statistics
from pathlib import Path

from measure import Timing, require

SOURCES = {
    "rust": "src/lib.rs",
    "go": "main.go",
    "python": "plugin.py",
    "js": "plugin.js",
    "typescript": "plugin.ts",
    "c": "plugin.c",
    "zig": "plugin.zig",
}
ROUNDS = 3


def build_and_test(folder: str) -> float:
    timing = Timing()
    timing.run(f"weft plugin build {folder}")
    timing.run(f"weft plugin test {folder}")
    require("1 passed" in Path("output").read_text(), f"{folder} was not tested")
    return sum(timing.seconds)


def edit(path: Path, old: str, new: str) -> None:
    text = path.read_text()
    require(old in text, f"{path} does not have {old}")
    path.write_text(text.replace(old, new))


def run() -> None:
    print("\n| Language | First build and test | Edit, build and test | Size |\n|---|---|---|---|", flush=True)
    for language, source in SOURCES.items():
        folder = Path(f"team-{language}")
        Timing().run(f"weft plugin new {folder} --lang {language}")
        first, rounds, team = build_and_test(str(folder)), [], "platform"
        for _ in range(ROUNDS):
            edit(folder / source, team, team + "s")
            team += "s"
            rounds.append(build_and_test(str(folder)))
        kilobytes = (folder / f"{folder}.wasm").stat().st_size / 1000
        size = f"{kilobytes:.0f} kB" if kilobytes < 1000 else f"{kilobytes / 1000:.1f} MB"
        print(f"| `{language}` | {first:.0f} s | {statistics.median(rounds):.1f} s | {size} |", flush=True)

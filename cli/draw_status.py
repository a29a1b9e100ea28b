"""Draws docs/status.svg from a real run of `status` against the sandbox: `make picture`."""

import re
import subprocess
import time
from collections.abc import Iterator
from html import escape
from typing import Any

from e2e.job_flows import fleets, groups, in_subnet, short_form
from e2e.steps import reserve, run

from support.sandbox import BINARIES, ROOT, TABLE, Sandbox

CELL_WIDTH, LINE_HEIGHT, MARGIN = 8.4, 20, 20
INK, PAPER = "#d8dee9", "#1c2128"
COLOURS = {
    "2": "#8b949e",
    "31": "#ff7b72",
    "33": "#e3b341",
    "34": "#58a6ff",
    "35": "#d2a8ff",
    "36": "#56d4dd",
}
# Fonts disagree about these, so they are drawn as boxes of the same darkness.
SHADES = {"█": 1, "▒": 0.55, "░": 0.4}


def status_of_a_busy_morning(sandbox: Sandbox) -> str:
    def launch(job: str, subnet: str, flow: dict[str, Any], minutes: int) -> None:
        reply = reserve(sandbox, job, job_flow=flow, subnets=[subnet], expected_minutes=minutes)
        run(sandbox, reply["job_flow"])
        time.sleep(4)  # so that the ages differ

    def command(*arguments: str) -> str:
        env = {**sandbox.env, "LEDGER_TABLE": TABLE, "CLICOLOR_FORCE": "1"}
        return subprocess.check_output([BINARIES / "subnet-ledger", *arguments], env=env, text=True)

    sandbox.reset(subnets={"subnet-0a": "10.0.0.0/24", "subnet-0b": "10.0.1.0/25"})
    sandbox.set_tenant("subnet-0a", 24)
    sandbox.set_tenant("subnet-0b", 9)
    launch("etl/nightly", "subnet-0a", groups(20, 30, task_max=100), 25)
    launch("billing/rollup", "subnet-0a", fleets(32, 128, weight=4), 40)
    launch("search/reindex", "subnet-0b", groups(8, 12, task_max=40), 90)
    run(sandbox, in_subnet(short_form(8, Name="notebook"), "subnet-0a"))
    reserve(sandbox, "reports/hourly", ips=14, expected_minutes=15)
    command("drain", "subnet-0b")
    sandbox.invoke("seed-capacity")
    reserve(sandbox, "ml/train", ips=150, on_wait="reply")
    reserve(sandbox, "etl/backfill", ips=30, on_wait="reply")
    time.sleep(2)
    return command("status")


def shapes(line: str, y: float) -> Iterator[str]:
    column, colour, weight = 0, INK, "normal"
    for code, text in re.findall(r"\x1b\[(\d+)m|([█▒░]+|[^\x1b█▒░ ]+| +)", line):
        x, width = MARGIN + column * CELL_WIDTH, len(text) * CELL_WIDTH
        column += len(text)
        if code:
            colour = INK if code == "0" else COLOURS.get(code, colour)
            weight = {"0": "normal", "1": "bold"}.get(code, weight)
        elif text[0] in SHADES:
            box = f'x="{x:.1f}" y="{y - 12}" width="{width:.1f}" height="14"'
            yield f'<rect {box} fill="{colour}" opacity="{SHADES[text[0]]}"/>'
        elif text.strip():
            place = f'x="{x:.1f}" y="{y}" textLength="{width:.1f}"'
            yield f'<text {place} fill="{colour}" font-weight="{weight}">{escape(text)}</text>'


def picture(output: str) -> str:
    lines = ["$ subnet-ledger status", *output.splitlines()]
    columns = max(len(re.sub(r"\x1b\[\d+m", "", line)) for line in lines)
    width, height = round(columns * CELL_WIDTH) + 2 * MARGIN, len(lines) * LINE_HEIGHT + 2 * MARGIN
    rows = ("".join(shapes(line, MARGIN + 14 + n * LINE_HEIGHT)) for n, line in enumerate(lines))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}"',
            f' viewBox="0 0 {width} {height}"',
            ' font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="14">',
            f'<rect width="{width}" height="{height}" rx="8" fill="{PAPER}"/>',
            *filter(None, rows),
            "</svg>\n",
        ]
    )


if __name__ == "__main__":
    with Sandbox.start(pace=0) as started:
        (ROOT / "docs/status.svg").write_text(picture(status_of_a_busy_morning(started)), "utf-8")

"""python -m benchmarks [ROW...] [options]"""

import argparse
import dataclasses
import json
import os
import platform
import re
import signal
import sys
import time
from pathlib import Path

from benchmarks import chart, publishing
from benchmarks.harness import Harness, Options
from benchmarks.processes import BenchmarkError
from benchmarks.report import Table, render
from benchmarks.rows import ON_REQUEST, ROWS


def main() -> None:
    parser = _parser()
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"there is no row {min(unknown)!r}; there are {', '.join(ROWS)}")
    if not (arguments.scale > 0 and arguments.rounds > 0):
        parser.error("--scale and --rounds must be above 0")
    rows = arguments.rows or [row for row in ROWS if row not in ON_REQUEST]
    if arguments.publish and (arguments.systems or arguments.set or arguments.scale != 1):
        parser.error("--publish is for whole rows, without --systems, --set or --scale")
    if arguments.chart and not set(chart.PANELS) <= set(rows):
        parser.error(f"--chart needs the rows {' and '.join(chart.PANELS)}")
    settings: dict[str, dict[str, int | str]] = {}
    for system, name, value in arguments.set:
        settings.setdefault(system, {})[name] = value
    options = Options(arguments.systems, arguments.scale, arguments.rounds, settings)
    # As an exception, so that the servers and workers are ended.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _run(rows, options, arguments)
    except BenchmarkError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


def _run(rows: list[str], options: Options, outputs: argparse.Namespace) -> None:
    start = time.monotonic()
    tables: dict[str, Table] = {}
    with Harness(options) as harness:
        machine = (
            f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, "
            f"Python {platform.python_version()}, "
            f"Redis {harness.server().client.info('server')['redis_version']}"
        )
        print(machine, end="\n\n")
        for row in rows:
            print(f"Measuring {row}, at {time.monotonic() - start:.0f} s", file=sys.stderr)
            tables[row] = ROWS[row](harness)
            print(render(tables[row]), flush=True)
            # After each row, so that one that fails does not cost those before it.
            _write(tables, machine, options, outputs)
        if unknown := {*options.systems, *options.settings} - harness.offered:
            raise BenchmarkError(
                f"These rows have no system {min(unknown)!r}, "
                f"only {', '.join(sorted(harness.offered))}."
            )
    verdicts = [target.met for table in tables.values() for target in table.targets]
    print(
        f"Targets: {verdicts.count(True)} met, {verdicts.count(False)} not met, "
        f"{verdicts.count(None)} not measured. The run took {time.monotonic() - start:.0f} s."
    )
    if outputs.publish and (homeless := set(rows) - publishing.places(publishing.PAGE.read_text())):
        raise BenchmarkError(f"{publishing.PAGE} has no <!-- figures: {min(homeless)} -->.")


def _write(
    tables: dict[str, Table], machine: str, options: Options, outputs: argparse.Namespace
) -> None:
    if outputs.json:
        document = {"machine": machine, "options": options, "rows": tables}
        outputs.json.write_text(json.dumps(document, indent=2, default=dataclasses.asdict) + "\n")
    if outputs.publish:
        publishing.PAGE.write_text(publishing.rewrite(publishing.PAGE.read_text(), tables))
    path = outputs.chart or (outputs.publish and publishing.CHART)
    if path and all(row in tables and tables[row].figures for row in chart.PANELS):
        caption = f"One worker process or producer, jobs that do nothing. {machine}."
        path.write_text(chart.draw(tables, caption))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description="Measure Jobsite beside its peers."
    )
    add = parser.add_argument
    add(
        "rows",
        nargs="*",
        metavar="ROW",
        help=f"{', '.join(ROWS)} (default: all but {', '.join(ON_REQUEST)})",
    )
    add("--systems", type=_names, default=(), help="as in jobsite,bullmq,huey (default: all)")
    add("--scale", type=float, default=Options.scale, help="multiplies every job count")
    add("--rounds", type=int, default=Options.rounds, help="default: %(default)s")
    add(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="SYSTEM.NAME=VALUE",
        help="change a setting of benchmarks/systems.py, as in bullmq.concurrency=50",
    )
    add("--json", type=Path, metavar="FILE", help="also write the figures there")
    add("--chart", type=Path, metavar="FILE", help="also draw the rows run and bulk as an SVG")
    add("--publish", action="store_true", help="rewrite these rows' tables and chart in docs/")
    return parser


def _names(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def _setting(text: str) -> tuple[str, str, int | str]:
    if not (found := re.fullmatch(r"([\w-]+)\.(\w+)=(.+)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not SYSTEM.NAME=VALUE")
    return found[1], found[2], int(found[3]) if found[3].isdecimal() else found[3]


if __name__ == "__main__":
    main()

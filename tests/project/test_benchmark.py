import json
import re
import sys
from xml.etree import ElementTree

import pytest

from benchmarks import chart, publishing
from benchmarks.processes import BenchmarkError, Driver
from benchmarks.report import RATE, Table


def test_the_benchmark_measures_jobsite_alone_and_judges_only_what_it_measured(run, tmp_path):
    path = tmp_path / "figures.json"
    options = ["--systems", "jobsite", "--scale", "0.1", "--rounds", "1", "--json", path]
    rows = ["run", "bulk", "single", "latency", "lateness", "memory", "yerbie"]
    rows += ["rest-enqueue", "rest-run", "oada-jobs", "workloads-enqueue", "retry"]
    rows += ["aenqueue", "wait", "start", "up"]
    rows += ["rest-single", "commands"]
    benchmark = run(sys.executable, "-m", "benchmarks", *rows, *options)
    assert benchmark.wait(120) == 0, benchmark.output

    tables = json.loads(path.read_text())["rows"]
    assert list(tables) == rows
    for table in tables.values():
        assert table["title"] in benchmark.output
        assert table["figures"]
        assert all(value > 0 for line in table["figures"].values() for value in line.values())
    assert {target["met"] for target in tables["run"]["targets"]} == {None}
    assert {target["met"] for target in tables["memory"]["targets"]} <= {True, False}


def test_each_workload_runs_on_jobsite_with_the_outcomes_that_it_should_have(run, tmp_path):
    path = tmp_path / "figures.json"
    options = ["--systems", "jobsite", "--scale", "0.3", "--json", path]
    only = "workloads.only=queues|log|fail|kept"
    benchmark = run(sys.executable, "-m", "benchmarks", "workloads", "--set", only, *options)
    assert benchmark.wait(120) == 0, benchmark.output

    figures = json.loads(path.read_text())["rows"]["workloads"]["figures"]
    assert len(figures) == 6
    assert all(line["Jobsite"] > 0 for line in figures.values())


def test_a_driver_that_fails_shows_its_error():
    driver = Driver([sys.executable, "-c", "raise SystemExit('no such peer')"])
    with driver, pytest.raises(BenchmarkError, match="ended during queued:\nno such peer"):
        driver.ask("queued")


PAGE = """\
<!-- targets: run bulk -->

| old targets |

<!-- figures: run -->

| old run |
| ------- |

Prose.

<!-- figures: bulk -->

| old bulk |

<!-- figures: new -->
"""


def rates(ours, theirs):
    table = Table("Rates", {"Jobsite, def": {RATE: ours}, "huey": {RATE: theirs}})
    table.ratio("Jobsite, def", "huey", RATE, "at least", 2)
    return table


def test_publishing_replaces_only_the_tables_that_were_measured():
    tables = {"run": rates(8000, 2000), "new": rates(7000, 1000), "bulk": Table("Skipped", {})}
    page = publishing.rewrite(PAGE, tables)

    assert "old run" not in page
    assert re.search(r"run -->\n\n(\|.*\n){2}\| Jobsite, def \| +8,000 \|\n.*\n\nProse", page)
    assert re.search(r"new -->\n\n(\|.*\n){2}\| Jobsite, def \| +7,000 \|", page)
    assert "old targets" in page
    assert "old bulk" in page
    assert publishing.rewrite(page, tables) == page

    page = publishing.rewrite(page, {**tables, "bulk": rates(3000, 2000)})
    assert "old" not in page
    assert re.search(r"4\.00x.* met \|\n.*1\.50x.* NOT MET \|\n", page)


def test_the_page_of_figures_names_only_rows_that_exist(run):
    # In a process of its own, since the rows declare tasks.
    rows = run(sys.executable, "-c", "from benchmarks.rows import ROWS; print(*ROWS)")
    assert rows.wait(60) == 0, rows.output
    assert {"run"} <= publishing.places(publishing.PAGE.read_text()) <= set(rows.output.split())


def test_the_charts_bars_start_together_and_are_as_long_as_their_rates():
    svg = chart.draw({"run": rates(8000, 2000), "bulk": rates(100, 500)}, "Here & now")

    bars = ElementTree.fromstring(svg).findall("{*}rect[@x]")
    widths = [float(bar.get("width")) for bar in bars]
    assert [bar.get("class") for bar in bars] == ["ours", "peer"] * 2
    assert len({bar.get("x") for bar in bars}) == 2
    assert widths[0] / widths[1] == pytest.approx(4, rel=0.01)
    assert widths[2] / widths[3] == pytest.approx(0.2, rel=0.01)

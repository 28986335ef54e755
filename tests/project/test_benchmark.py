import json
import sys


def test_the_benchmark_measures_jobsite_alone_and_judges_only_what_it_measured(run, tmp_path):
    path = tmp_path / "figures.json"
    options = ["--systems", "jobsite", "--scale", "0.1", "--rounds", "1", "--json", path]
    rows = ["run", "bulk", "single", "latency", "lateness", "memory", "yerbie"]
    rows += ["rest-enqueue", "rest-run", "oada-jobs", "workloads-enqueue", "retry"]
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

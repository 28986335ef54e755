from prometheus_client.parser import text_string_to_metric_families


def test_metrics_count_jobs_and_time_attempts_in_seconds(api):
    for _ in range(4):
        api.enqueue()
    quick, slow, _ = api.claim(limit=3)
    api.finish(quick, run_time=0.1)
    api.finish(slow, run_time=3, error={"message": "no"})
    families = text_string_to_metric_families(api.get(f"{api.url}/metrics").text)
    samples = [sample for family in families for sample in family.samples]

    def value(name, **labels):
        (found,) = (
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )
        return found

    for state in ("queued", "running", "success", "failure"):
        assert value("jobsite_jobs", queue="images", task="resize", state=state) == 1
    assert 0 < value("jobsite_oldest_wait_seconds", queue="images") < 60
    assert value("jobsite_attempts_total", outcome="failure") == 1
    assert value("jobsite_workers", queue="images") == 1
    assert value("jobsite_run_seconds_sum") == 3.1
    bounds = ("0.065536", "0.131072", "2.097152", "4.194304", "+Inf")
    assert [value("jobsite_run_seconds_bucket", le=le) for le in bounds] == [0, 1, 1, 2, 2]
    assert value("jobsite_wait_seconds_count") == 2

import threading


def test_function_runs_on_worker_and_callback_on_gui_thread(jobs, wait_until):
    threads = []
    jobs.submit(
        "job",
        lambda _: threading.current_thread(),
        lambda worker: threads.extend([worker, threading.current_thread()]),
    )
    wait_until(lambda: threads)
    assert threads[0] is not threading.main_thread()
    assert threads[1] is threading.main_thread()


def test_superseded_job_delivers_no_result(jobs, wait_until):
    results = []
    jobs.submit("job", lambda _: "old", results.append)
    jobs.get_job("job").future.result()
    jobs.submit("job", lambda _: "new", results.append)
    wait_until(lambda: not jobs.active_jobs)
    assert results == ["new"]


def test_cancel_stops_function_and_calls_no_callback(jobs, wait_until, qapp):
    results = []

    def loop_until_cancelled(progress):
        while True:
            progress("Looping", 1, 2)

    jobs.submit("job", loop_until_cancelled, results.append, on_error=results.append)
    job = jobs.get_job("job")
    wait_until(lambda: job.progress == ("Looping", 1, 2))
    jobs.cancel("job")
    job.future.result(timeout=30)
    qapp.processEvents()
    assert results == []


def test_blocked_jobs_do_not_delay_urgent_job(jobs, wait_until):
    release_event, results = threading.Event(), []
    for index in range(10):
        for priority in ("long", "normal", "idle"):
            jobs.submit(f"{priority} {index}", lambda _: release_event.wait(), priority=priority)
    jobs.submit("batch", lambda _: "ready", results.append, priority="urgent")
    wait_until(lambda: results)
    release_event.set()
    assert results == ["ready"]

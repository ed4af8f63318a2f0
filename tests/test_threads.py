import threading
import time

import pytest

from spherelearn.runtime.progress import listening
from spherelearn.runtime.threads import map_in_threads, stop_if_abandoned


def test_results_keep_their_order_and_progress_ends_once():
    seen = []
    with listening(lambda _, done, total: seen.append((done, total))):
        squares = map_in_threads(lambda n: time.sleep(n % 3 / 1000) or n * n, range(40), 3)
    assert squares == [n * n for n in range(40)]
    assert seen == sorted(seen) and seen[0] == (0, 40) and seen.count((40, 40)) == 1


@pytest.mark.parametrize("fails_in_caller", [True, False])
def test_a_failure_in_any_thread_stops_the_rest(fails_in_caller):
    caller, done, before = threading.current_thread(), [], threading.active_count()

    def task(number):
        if (threading.current_thread() is caller) == fails_in_caller:
            raise KeyboardInterrupt
        time.sleep(0.01)
        done.append(number)

    with pytest.raises(KeyboardInterrupt):
        map_in_threads(task, range(1000), 2)
    assert len(done) < 500 and threading.active_count() <= before


def test_ctrl_c_stops_a_long_task_in_another_thread():
    caller, started, finished = threading.current_thread(), threading.Event(), []

    def task(number):
        if threading.current_thread() is caller:
            started.wait(30)
            raise KeyboardInterrupt
        started.set()
        for _ in range(3000):
            stop_if_abandoned()
            time.sleep(0.01)
        finished.append(number)

    with pytest.raises(KeyboardInterrupt):
        map_in_threads(task, range(2), 2)
    assert started.is_set() and not finished
    stop_if_abandoned()

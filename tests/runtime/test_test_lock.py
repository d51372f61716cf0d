"""Which test runs wait for each other."""

import threading

from pytest_autogpt.runtime.test_lock import ProjectLock


def never():
    raise AssertionError("It had to wait.")


def test_runs_of_one_repository_go_on_side_by_side_and_know_it(tmp_path):
    lock = ProjectLock(tmp_path)
    with lock.held(alone=False, on_wait=never) as first_was_concurrent:
        assert not first_was_concurrent()
        with lock.held(alone=False, on_wait=never) as second_was_concurrent:
            assert second_was_concurrent()
        assert first_was_concurrent()


def test_another_repository_never_waits(tmp_path):
    with (
        ProjectLock(tmp_path / "one").held(alone=True, on_wait=never),
        ProjectLock(tmp_path / "other").held(alone=True, on_wait=never) as was_concurrent,
    ):
        assert not was_concurrent()


def test_run_that_must_be_alone_waits_and_says_so(tmp_path):
    lock = ProjectLock(tmp_path)
    is_waiting = threading.Event()
    order = []

    def run_alone():
        with lock.held(alone=True, on_wait=is_waiting.set):
            order.append("alone")

    thread = threading.Thread(target=run_alone)
    with lock.held(alone=False, on_wait=never):
        thread.start()
        assert is_waiting.wait(60)
        order.append("first")
    thread.join()
    assert order == ["first", "alone"]

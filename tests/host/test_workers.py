"""The process in which a library that may crash is called."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from nnbake.common.workers import Crashed, Worker


@pytest.fixture
def worker():
    worker = Worker(preload="json")
    yield worker
    worker.stop()


def run_script(folder, text):
    script = folder / "scripts" / "mine.py"
    script.parent.mkdir()
    script.write_text(f"import os\nfrom nnbake.common.workers import Worker\nworker = Worker('json')\n{text}\n")
    return subprocess.run([sys.executable, script], cwd=folder, capture_output=True, text=True, timeout=60)


def test_one_process_serves_every_call_and_outlives_an_exception(worker):
    first = worker.call(os.getpid)
    with pytest.raises(ValueError, match="invalid literal"):
        worker.call(int, "x")
    assert worker.call(os.getpid) == first != os.getpid()


def test_a_crash_names_its_cause_and_the_last_line_of_that_call(worker, capfd):
    dying = "import os; os.write(2, b'first\\nlast words\\n'); os.kill(os.getpid(), 9)"
    with pytest.raises(Crashed, match=r"^SIGKILL: last words$"):
        worker.call(exec, dying)
    worker.call(os.write, 2, b"from a call that went well\n")
    with pytest.raises(Crashed, match=r"^status 3$"):
        worker.call(os._exit, 3)
    assert worker.call(abs, -2) == 2
    assert capfd.readouterr() == ("", "")


def test_a_reply_to_an_interrupted_call_never_answers_the_next(worker):
    worker.call(int)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    with pytest.raises(KeyboardInterrupt):
        worker.call(time.sleep, 30)
    signal.signal(signal.SIGALRM, previous)
    assert worker.call(abs, -2) == 2


def test_a_script_needs_no_main_guard_and_its_folder_shadows_no_module(tmp_path):
    for name in ("random", "signal"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('shadowed')")
    done = run_script(tmp_path, "print('once')\nprint(worker.call(abs, -2))")
    assert (done.returncode, done.stdout, done.stderr) == (0, "once\n2\n", "")


def test_each_process_of_a_users_pool_gets_its_own_worker(tmp_path):
    text = """
import multiprocessing
def ask(_):
    return worker.call(os.getppid) == os.getpid()
ask(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(all(pool.map(ask, range(4))), ask(0))
"""
    done = run_script(tmp_path, text)
    assert (done.returncode, done.stdout) == (0, "True True\n"), done.stderr


def test_a_busy_worker_ends_when_its_parent_is_killed(tmp_path):
    text = """
import threading, time
print(worker.call(os.getpid), flush=True)
threading.Timer(0.1, os._exit, [1]).start()
worker.call(time.sleep, 50)
"""
    pid, deadline = int(run_script(tmp_path, text).stdout), time.monotonic() + 10
    try:
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)
    except psutil.NoSuchProcess:
        pass


def test_what_python_prints_as_it_starts_is_not_taken_for_a_reply(worker, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("print('Welcome', end='', flush=True)")
    monkeypatch.syspath_prepend(tmp_path)
    assert worker.call(eval, "'Welcome' in open(__import__('sitecustomize').__file__).read()")


def test_a_library_that_cannot_be_loaded_is_named():
    with pytest.raises(Crashed, match="No module named 'no_such_library'"):
        Worker(preload="no_such_library").call(len, bytes(1 << 20))

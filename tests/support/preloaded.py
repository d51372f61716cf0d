"""Running ``python -m MODULE`` in a real process that is forked from one which has done the slow imports already."""

import contextlib
import gc
import multiprocessing
import multiprocessing.forkserver
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        *(
            "git",
            "openai.resources.chat",
            "pdb",
            "unittest",
            "pytest_jsonreport.plugin",
            "xdist.dsession",
            "xdist.plugin",
        ),
        *(f"pytest_autogpt.{part}" for part in ("cli.bench.report", "cli.compare", "cli.evolve")),
    ]
)


def start():
    # The server would import from the current folder, in place of the installed package.
    with contextlib.chdir("/"):
        multiprocessing.forkserver.ensure_running()


def run_module(module, args, *, cwd, env, stdin=""):
    with tempfile.TemporaryDirectory() as name:
        streams = [Path(name, each) for each in ("stdin", "stdout", "stderr")]
        for stream, text in zip(streams, (stdin, "", ""), strict=True):
            stream.write_text(text)
        child = _FORKS.Process(target=_main, args=(module, list(map(str, args)), cwd, dict(env), streams))
        child.start()
        try:
            child.join(600)
        finally:
            child.kill()
            child.join()
        return subprocess.CompletedProcess(args, child.exitcode, streams[1].read_text(), streams[2].read_text())


def _main(module, args, cwd, env, streams):
    gc.freeze()
    from support import steady, unsupervised

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    for number, stream in enumerate(streams):
        os.dup2(os.open(stream, os.O_RDWR), number)
    sys.stdin, sys.argv = os.fdopen(0, closefd=False), [module, *args]
    steady.install()
    unsupervised.install()
    runpy.run_module(module, run_name="__main__")

import json
import os
import shlex
import signal
import subprocess
import sys
import sysconfig
import time
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from support import preloaded, shop, steady

# The graded tests need no plugin, and start in half the time without those that are installed here.
_NO_EXTRAS = "-pno:cacheprovider -pno:junitxml -pno:unraisableexception"
QUICK_PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q {_NO_EXTRAS} {{tests}}"

PLAIN_RUNNER = Path(__file__).with_name("plain_runner.py")
PLAIN_TESTS = {"test_cmd": f"python {shlex.quote(str(PLAIN_RUNNER))} {{junit}} {{tests}}"}
SHELL_TESTS = {"test_cmd": "sh {tests}", "regression": "none"}

_AGENT_HEAD = """\
import os, sys, time
from pathlib import Path
NOTES = Path({notes!r})
prompt = Path(sys.argv[1]).read_text()
def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text if isinstance(text, bytes) else text.encode())
def append(path, text):
    with open(path, "a") as file: file.write(text)
def note(name, text): append(NOTES / name, f"{{text}}\\n")
def noted(name): return (NOTES / name).read_text().splitlines() if (NOTES / name).exists() else []
def sh(command):
    import subprocess
    return subprocess.run(command, shell=True, capture_output=True, text=True).stdout.strip()
if os.access(NOTES, os.W_OK): note("runs", os.getcwd())
"""


@dataclass
class Run:
    status: int
    output: str
    report: dict

    @property
    def items(self):
        return [{"outcome": test["outcome"], **test.get("metadata", {}).get("autogpt", {})} for test in self.tests]

    @property
    def tests(self):
        return self.report.get("tests", [])

    @property
    def reasons(self):
        assert self.items, self.output
        return sorted(item.get("reason", "") for item in self.items)


class Repo:
    def __init__(self, folder):
        self.folder = folder
        self.path, self.notes = folder / "repo", folder / "notes"
        self.path.mkdir(parents=True)
        self.notes.mkdir()
        self.time = int(time.time()) - 100_000
        self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *args, author="Dev", date=None):
        self.time += 10
        when = date or f"{self.time} +0000"
        who = ["-c", f"user.name={author}", "-c", "user.email=dev@example.invalid"]
        env = {**os.environ, "GIT_AUTHOR_DATE": when, "GIT_COMMITTER_DATE": when}
        done = subprocess.run(["git", *who, *args], cwd=self.path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        """None deletes, and a Path makes a link to it."""
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if isinstance(content, Path):
                path.symlink_to(content)
            elif content is not None:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, message, files, **options):
        self.write(files)
        self.git("add", "--force", "--", *files)
        self.git("commit", "--quiet", "--allow-empty-message", "--message", message, **options)
        return self.git("rev-parse", "HEAD")[:10]

    def start_shop(self, extra=None, **options):
        return self.commit("Open the shop", shop.FILES | (extra or {}), **options)

    def fix_shop(self, extra=None, message="Fix the total of several items", **options):
        return self.commit(message, shop.FIX | (extra or {}), **options)

    def steady(self):
        """Declare that its tests' results depend on nothing but its files. See support/steady.py."""
        (self.path / steady.MARK).touch()
        return self

    def with_task(self, before=None, fix=None, **bench):
        if not (before or fix):
            self.steady()
        self.start_shop(before)
        self.task = self.fix_shop(fix)
        self.configure(**bench)
        return self

    def with_flags(self, count, **bench):
        """Tasks with shell tests, which shop.SWITCH_ON solves. Their ids go in `tasks`, newest first."""
        self.steady().start_shop({f"shop/flag{n}.py": "ON = False\n" for n in range(count)})
        self.tasks = [self.switch_on(n, shell=True) for n in range(count)][::-1]
        self.configure(**SHELL_TESTS | bench)
        return self

    def switch_on(self, n, message=None, shell=False, **options):
        test = {f"tests/test_flag{n}.py": f"from shop.flag{n} import ON\n\n\ndef test_on():\n    assert ON\n"}
        test = {f"tests/test_flag{n}.sh": f"grep -q True shop/flag{n}.py\n"} if shell else test
        files = {f"shop/flag{n}.py": "ON = True\n", **test}
        return self.commit(message or f"Switch on flag {n}", files, **options)

    def renumber(self):
        """Give every commit but the first a new id, as a rebase does."""
        self.git("rebase", "--quiet", "--force-rebase", self.git("rev-list", "--max-parents=0", "HEAD"))

    def configure(self, tables=None, **bench):
        """Its commands are not sealed unless `runtime` is given, so that they can leave notes and start sooner."""
        bench = {"env": "current", "test_cmd": QUICK_PYTEST, "runtime": "host", **bench}
        self.write({".autogpt/config.toml": tomlkit.dumps({"bench": bench, **(tables or {})})})

    def make_venv(self):
        """A user's environment inside the checkout, which sees this one's packages. Returns its site-packages."""
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", self.path / ".venv"], check=True)
        site = next(self.path.glob(".venv/lib/*/site-packages"))
        (site / "outer.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n")
        return site

    def agent(self, code, name="agent"):
        """A scripted agent's command. `code` is Python, run in the snapshot."""
        script = self.folder / f"{name}.py"
        script.write_text(_AGENT_HEAD.format(notes=str(self.notes)) + code)
        return f"{shlex.join([sys.executable, '-S', str(script)])} {{prompt_file}}"

    def noted(self, name):
        path = self.notes / name
        return path.read_text().splitlines() if path.exists() else []

    @property
    def agent_runs(self):
        return len(self.noted("runs"))

    def run(self, *argv, cwd=None):
        return subprocess.run(
            argv, cwd=cwd or self.path, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600
        )

    def module(self, name, *args, cwd=None, python=None):
        """``python -m``. Name a `python` where it matters how the process starts."""
        if python:
            return self.run(python, "-m", name, *args, cwd=cwd)
        return preloaded.run_module(name, args, cwd=cwd or self.path, env=os.environ)

    def pytest(self, *args, **options):
        report = self.folder / "report.json"
        report.unlink(missing_ok=True)
        done = self.module("pytest", "--json-report", f"--json-report-file={report}", *args, **options)
        return Run(
            done.returncode, done.stdout + done.stderr, json.loads(report.read_text()) if report.exists() else {}
        )

    def bench(self, agent, *args, **options):
        return self.pytest(f"--autogpt-agent={agent}", *args, **options)

    def start(self, *args):
        """Python in the background, in a process group of its own."""
        return subprocess.Popen(
            [sys.executable, *args],
            cwd=self.path,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def cli(self, *args, status=0, cwd=None):
        done = self.module("pytest_autogpt.cli", *args, cwd=cwd)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout + done.stderr

    def json(self, *args):
        done = self.module("pytest_autogpt.cli", *args, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def dies_before_storing(name, fuse):
    """Python that kills its own process once, just before a file of this name is put in place."""
    return f"""\
import os, sys
def watch(event, args):
    if event == "os.rename" and str(args[1]).endswith({name!r}) and not os.path.exists({str(fuse)!r}):
        os.mkdir({str(fuse)!r})
        os.kill(os.getpid(), 9)
sys.addaudithook(watch)
"""

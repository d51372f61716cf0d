"""A scripted stand-in for GitHub: its runner, for the steps of one composite action, its cache, and its API."""

import io
import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import sysconfig
import threading
import zipfile
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import yaml

from support.repo import eventually

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
TOKEN = "made-up-token"
CANCELLING = [(signal.SIGINT, 7.5), (signal.SIGTERM, 2.5), (signal.SIGKILL, None)]
"""What the runner sends a step's first process, and how long it waits after each."""


class _Api(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        url = urlsplit(self.path)
        path, query, server = url.path.removeprefix("/repos/team/shop/"), dict(parse_qsl(url.query)), self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        status, answer = 200, {}

        def page(items):
            size = int(query["per_page"])
            return items[size * (int(query["page"]) - 1) :][:size]

        match self.command, *path.split("/"):
            case _ if self.headers["Authorization"] != f"Bearer {TOKEN}":
                status = 403
            case "GET", "issues", "7", "comments":
                answer = page([{"id": number, "body": text} for number, text in enumerate(server.comments)])
            case "POST", "issues", "7", "comments":
                server.comments.append(body["body"])
            case "PATCH", "issues", "comments", number:
                server.comments[int(number)] = body["body"]
            case "GET", "actions", "artifacts" if not server.is_down:
                answer = {"artifacts": page([about for about, _ in server.artifacts if about["name"] == query["name"]])}
            case "GET", "actions", "artifacts", number, "zip":
                answer = server.artifacts[int(number)][1]
            case "GET", "pulls":
                answer = page([request for request in server.pulls if f"team:{request['head']}" == query["head"]])
            case "POST", "pulls":
                answer = body | {
                    "state": "open",
                    "merged_at": None,
                    "html_url": f"https://example.invalid/pull/{len(server.pulls)}",
                }
                server.pulls.append(answer)
            case _:
                status = 500
        self.send_response(status)
        self.end_headers()
        self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

    do_POST = do_PATCH = do_GET


@dataclass
class Job:
    folder: Path
    branch: str
    failed: bool = False
    cancelled: bool = False
    log: str = ""
    summary: str = ""
    page: str = ""
    outputs: dict = field(default_factory=dict)

    @property
    def result(self):
        return self.outputs["result"]


class GitHub(HTTPServer):
    """Each job gets a new clone, and a `sudo` that only notes what it was asked."""

    def __init__(self, repo):
        super().__init__(("127.0.0.1", 0), _Api)
        self.repo, self._runs = repo, itertools.count(1)
        self.comments, self.pulls, self.artifacts, self.caches = [], [], [], []
        self.is_down = False
        self.variables = {"GITHUB_SERVER_URL": "https://github.com"}
        self.wrapper = []
        """The command that each script runs under."""
        self.cancels_when = None
        self.after_checkout = lambda clone: None
        self.program("sudo", f'echo sudo "$@" >> {repo.notes}/sudo')
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def program(self, name, script):
        self.repo.write({f"../runner-bin/{name}": f"#!/bin/sh\n{script}\n"})
        (self.repo.folder / "runner-bin" / name).chmod(0o755)

    def add_artifact(self, name, branch, file, repository=1):
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w") as archive:
            archive.write(file, file.name)
        run = {"repository_id": 1, "head_repository_id": repository, "head_branch": branch}
        about = {"id": len(self.artifacts), "name": name, "expired": False, "created_at": "2026", "workflow_run": run}
        self.artifacts.append((about, data.getvalue()))

    def push(self, **inputs):
        return self._job("push", "main", {}, inputs)

    def schedule(self, **inputs):
        return self._job("schedule", "main", {}, inputs)

    def pull_request(self, branch, source="team/shop", event="pull_request", **inputs):
        head, base = (self.repo.git("rev-parse", name) for name in (branch, "main"))
        payload = {
            "number": 7,
            "head": {"sha": head, "repo": {"full_name": source}},
            "base": {"sha": base, "ref": "main"},
        }
        return self._job(event, branch, {"pull_request": payload}, inputs)

    def _job(self, event, branch, payload, inputs):
        number = next(self._runs)
        job = Job(self.repo.folder / f"job-{number}", branch)
        folder = job.folder
        self.repo.git("clone", "--quiet", "--branch", "main", ".", folder / "shop")
        self.repo.git("-C", folder / "shop", "merge", "--quiet", "--no-ff", "--no-edit", f"origin/{branch}")
        self.after_checkout(folder / "shop")
        (folder / "event.json").write_text(json.dumps(payload))
        for name in ("summary", "path"):
            (folder / name).touch()
        github = {"event": payload, "token": TOKEN, "run_id": number, "run_attempt": 1}
        context = {"github": github, "steps": {}, "runner": {"os": "Linux", "arch": "X64"}}
        context["inputs"] = {name: _filled(each["default"], context) for name, each in ACTION["inputs"].items()}
        context["inputs"] |= {name.replace("_", "-"): value for name, value in {"install": "false", **inputs}.items()}
        assert context["inputs"].keys() == ACTION["inputs"].keys()
        variables = {
            "PATH": f"{self.repo.folder}/runner-bin:{sysconfig.get_path('scripts')}:{os.environ['PATH']}",
            "RUNNER_ENVIRONMENT": "github-hosted",
            "RUNNER_TEMP": folder,
            "GITHUB_ACTION_PATH": ROOT,
            "GITHUB_ACTOR": "someone",
            "GITHUB_API_URL": f"http://127.0.0.1:{self.server_port}",
            "GITHUB_BASE_REF": "main" if payload else "",
            "GITHUB_HEAD_REF": branch if payload else "",
            "GITHUB_REF_NAME": "7/merge" if payload else branch,
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": folder / "event.json",
            "GITHUB_OUTPUT": folder / "outputs",
            "GITHUB_PATH": folder / "path",
            "GITHUB_REPOSITORY": "team/shop",
            "GITHUB_STEP_SUMMARY": folder / "summary",
        }
        for step in ACTION["runs"]["steps"]:
            condition = step.get("if", "always()")
            is_stopped = (job.failed or job.cancelled) and not re.search(r"always\(|cancelled\(", condition)
            if is_stopped or not _value(condition, context, job.cancelled):
                continue
            given = {name: _filled(text, context) for name, text in (step.get("env") or step.get("with") or {}).items()}
            if "run" in step:
                outputs = self._script(step["run"], os.environ | variables | self.variables | given, job)
            else:
                outputs = self._other_action(step["uses"].partition("@")[0], given, job)
            context["steps"][step.get("id")] = {"outputs": outputs}
        job.outputs = {name: _filled(output["value"], context) for name, output in ACTION["outputs"].items()}
        job.summary = (folder / "summary").read_text()
        return job

    def _script(self, script, env, job):
        folder = job.folder
        (folder / "outputs").write_text("")
        (folder / "step.sh").write_text(script)
        argv = [*self.wrapper, "bash", "--noprofile", "--norc", "-eo", "pipefail", folder / "step.sh"]
        with (folder / "log").open("a") as log:
            step = subprocess.Popen(
                argv,
                cwd=folder / "shop",
                env=env,
                stdout=log,
                stderr=log,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        if self.cancels_when and not job.cancelled:
            eventually(lambda: step.poll() is not None or self.cancels_when())
            job.cancelled = self.cancels_when()
            for number, seconds in CANCELLING if job.cancelled else ():
                step.send_signal(number)
                eventually(lambda: step.poll() is not None, seconds or 10)
        job.failed |= bool(step.wait())
        job.log = (folder / "log").read_text()
        return dict(line.split("=", 1) for line in (folder / "outputs").read_text().splitlines())

    def _other_action(self, name, given, job):
        path = job.folder / "shop" / given["path"].splitlines()[0]
        if name == "actions/upload-artifact":
            assert self.variables["GITHUB_SERVER_URL"] == "https://github.com"
            self.add_artifact(given["name"], job.branch, path)
            if path.suffix == ".html":
                job.page = path.read_text()
            return {"artifact-url": "https://example.invalid/page"}
        # Environments are in the folder that all these jobs share, so only their keys are kept.
        is_copied = path.is_relative_to(job.folder)
        if name == "actions/cache/save":
            self.caches.append((job.branch, given["key"], given["path"], path))
            return {}
        for branch in (job.branch, "main"):
            for saved_by, key, paths, source in reversed(self.caches):
                if (saved_by, paths) == (branch, given["path"]) and key.startswith(given["restore-keys"]):
                    if is_copied and source.is_dir():
                        shutil.copytree(source, path, dirs_exist_ok=True)
                    elif is_copied:
                        shutil.copy(source, path)
                    return {"cache-matched-key": key}
        return {}


def _filled(text, context):
    return re.sub(r"\$\{\{(.*?)}}", lambda found: str(_value(found[1], context)), str(text))


def _value(expression, context, is_cancelled=False):
    def look_up(found):
        value = context
        for key in found[0].split("."):
            value = value.get(key, {})
        return repr(value or "")

    python = re.sub(r"!(?!=)", "not ", expression.replace("&&", "and").replace("||", "or").strip())
    functions = {"always": lambda: True, "cancelled": lambda: is_cancelled, "endsWith": str.endswith}
    return eval(re.sub(r"\b(github|inputs|steps|runner)\.[\w.-]+", look_up, python), functions)

"""A scripted stand-in for GitHub: its runner, for the steps of one composite action, and its API for comments."""

import itertools
import json
import os
import re
import shutil
import subprocess
import sysconfig
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import yaml

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
TOKEN = "made-up-token"


class _Comments(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        query = parse_qs(urlsplit(self.path).query)
        size, page = int(query["per_page"][0]), int(query["page"][0])
        listed = [{"id": number, "body": body} for number, body in enumerate(self.server.comments)]
        self._send(listed[size * (page - 1) : size * page])

    def do_POST(self):
        assert self.path == "/repos/team/shop/issues/7/comments"
        self._write(len(self.server.comments))

    def do_PATCH(self):
        self._write(int(self.path.removeprefix("/repos/team/shop/issues/comments/")))

    def _write(self, number):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["body"]
        if self.headers["Authorization"] == f"Bearer {TOKEN}":
            self.server.comments[number : number + 1] = [body]
        self._send({})

    def _send(self, value):
        self.send_response(200 if self.headers["Authorization"] == f"Bearer {TOKEN}" else 403)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())


@dataclass
class Job:
    failed: bool
    result: str
    log: str
    summary: str
    page: str


class GitHub(HTTPServer):
    """Each job gets a new clone. A branch reads its own newest cache, or else that of main."""

    def __init__(self, repo):
        super().__init__(("127.0.0.1", 0), _Comments)
        self.repo, self.comments, self._caches, self._runs = repo, [], {}, itertools.count(1)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def push(self, **inputs):
        return self._job("push", "main", {}, inputs)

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
        folder = self.repo.folder / f"job-{number}"
        self.repo.git("clone", "--quiet", "--branch", "main", ".", folder / "shop")
        self.repo.git("-C", folder / "shop", "merge", "--quiet", "--no-ff", "--no-edit", f"origin/{branch}")
        (folder / "event.json").write_text(json.dumps(payload))
        (folder / "summary").touch()
        github = {"event": payload, "token": TOKEN, "run_id": number, "run_attempt": 1}
        context = {"github": github, "steps": {}}
        context["inputs"] = {name: _filled(each["default"], context) for name, each in ACTION["inputs"].items()}
        context["inputs"] |= {name.replace("_", "-"): value for name, value in {"install": "false", **inputs}.items()}
        assert context["inputs"].keys() == ACTION["inputs"].keys()
        variables = {
            "PATH": f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}",
            "RUNNER_TEMP": folder,
            "GITHUB_ACTION_PATH": ROOT,
            "GITHUB_ACTOR": "someone",
            "GITHUB_API_URL": f"http://127.0.0.1:{self.server_port}",
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": folder / "event.json",
            "GITHUB_OUTPUT": folder / "outputs",
            "GITHUB_REPOSITORY": "team/shop",
            "GITHUB_STEP_SUMMARY": folder / "summary",
        }
        job = Job(False, "", "", "", "")
        for step in ACTION["runs"]["steps"]:
            if (job.failed and "always()" not in step.get("if", "")) or not _value(step.get("if", "always()"), context):
                continue
            given = {name: _filled(text, context) for name, text in (step.get("env") or step.get("with") or {}).items()}
            if "run" in step:
                outputs = self._script(step["run"], folder, os.environ | variables | given, job)
            else:
                outputs = self._other_action(step["uses"].partition("@")[0], given, folder, branch, job)
            context["steps"][step.get("id")] = {"outputs": outputs}
        job.result, job.summary = (
            _filled(ACTION["outputs"]["result"]["value"], context),
            (folder / "summary").read_text(),
        )
        return job

    def _script(self, script, folder, env, job):
        (folder / "outputs").write_text("")
        argv = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
        done = subprocess.run(argv, cwd=folder / "shop", env=env, capture_output=True, text=True)
        job.failed, job.log = job.failed or bool(done.returncode), job.log + done.stdout + done.stderr
        return dict(line.split("=", 1) for line in (folder / "outputs").read_text().splitlines())

    def _other_action(self, name, given, folder, branch, job):
        path = folder / "shop" / given["path"].splitlines()[0]
        if name == "actions/upload-artifact":
            job.page = path.read_text()
            return {"artifact-url": "https://example.invalid/page"}
        if name == "actions/cache/save" and path.exists():
            self._caches[branch] = given["key"], shutil.copytree(path, folder / "cache")
        if name == "actions/cache/restore" and (found := self._caches.get(branch) or self._caches.get("main")):
            assert found[0].startswith(given["restore-keys"])
            shutil.copytree(found[1], path)
        return {}


def _filled(text, context):
    return re.sub(r"\$\{\{(.*?)}}", lambda found: str(_value(found[1], context)), str(text))


def _value(expression, context):
    def look_up(found):
        value = context
        for key in found[0].split("."):
            value = value.get(key, {})
        return repr(value or "")

    python = re.sub(r"\b(github|inputs|steps)\.[\w.-]+", look_up, expression)
    return eval(python.replace("&&", "and").replace("||", "or").strip(), {"always": lambda: True})

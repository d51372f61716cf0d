"""Against a scripted server on loopback."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.tasks.forges import api, open_forge
from pytest_autogpt.tasks.history.remotes import forge_hosts
from pytest_autogpt.tasks.task_file import TaskFile

ISSUE = "A cart with several of one item costs as much as a cart with just one."
DATE = "2020-06-01T00:00:00+00:00"
GITHUB, GITLAB = "/api/v3/repos/acme/shop", "/api/v4/projects/acme%2Fteam%2Fshop"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        self.server.tokens.append(self.headers["Authorization"])
        replies = self.server.replies.get(
            self.path.replace("per_page=100&", "").removesuffix("?per_page=100"), [(404, {})]
        )
        status, body, *headers = replies.pop(0) if len(replies) > 1 else replies[0]
        self.send_response(status)
        for name, value in dict(*headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.replies, server.tokens, server.waits = f"http://127.0.0.1:{server.server_port}", {}, [], []
        monkeypatch.setattr(api.time, "sleep", server.waits.append)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("GH_HOST", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def forge_at(repo, url, api_url=None):
    repo.git("remote", "add", "origin", url)
    repo.start_shop()
    return open_forge(Git(repo.path), None, api_url, print)


def test_the_command_takes_the_issue_that_a_pull_request_closed(repo, server, monkeypatch):
    repo.git("remote", "add", "origin", f"{server.url}/acme/shop.git")
    repo.start_shop()
    task = repo.fix_shop(message="Totals (#8)")
    repo.switch_on(1)
    body = f"<!-- Be kind -->\r\n{ISSUE} I would return price * quantity.\r\n\r\n## Checklist\r\n- [x] Tests\r\n"
    server.replies = {
        GITHUB: [(200, {})],
        f"{GITHUB}/pulls/8": [
            (
                200,
                {
                    "title": "Totals",
                    "body": "Fixes #5, closes #6 and fixes #7",
                    "merge_commit_sha": repo.git("rev-parse", task),
                },
            )
        ],
        f"{GITHUB}/issues/5": [(410, {})],
        f"{GITHUB}/issues/6": [(301, {}, {"Location": "/moved/6"})],
        "/moved/6": [(200, {"title": "Too cheap (#3)", "body": body, "html_url": "there"})],
    }
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "made-up")
    assert "Of 2 tasks, 1 has none" in repo.cli("bench", "describe", "--forge")
    entry = TaskFile(repo.path).entries[task]
    assert (entry.prompt, entry.origin) == (f"Too cheap\n\n{ISSUE}\n", "there")
    assert set(server.tokens) == {"Bearer made-up"}


def test_github_pages_and_rate_limits(repo, server, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "for-github.com")
    pulls = f"{GITHUB}/commits/abc/pulls"
    server.replies = {
        pulls: [
            (403, {}, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 30)}),
            (502, {}),
            (403, {"message": "You have exceeded a secondary rate limit."}),
            (
                200,
                [{"title": "Open"}, {"title": "Release", "merged_at": "2"}],
                {"Link": '<http://other.invalid/x?page=2>; rel="next"'},
            ),
        ],
        f"{pulls}?page=2": [
            (429, {}, {"Retry-After": "7"}),
            (200, [{"title": "Ours", "merged_at": "1", "body": None}]),
        ],
    }
    assert [item.title for item in forge_at(repo, f"{server.url}/acme/shop").linked("abc", "Totals", DATE)] == ["Ours"]
    assert (25 < server.waits[0] <= 31, server.waits[1:], set(server.tokens)) == (True, [4, 60, 7], {None})


def test_gitlab(repo, server, monkeypatch):
    monkeypatch.setenv("GITLAB_TOKEN", "made-up")
    closes = f"{GITLAB}/merge_requests/4/closes_issues"
    server.replies = {
        f"{GITLAB}/repository/commits/abc/merge_requests": [
            (200, [{"iid": 4, "state": "merged", "title": "Request", "description": "Closes #2"}])
        ],
        closes: [(200, [{"id": "JIRA-1", "title": "Outside"}], {"X-Next-Page": "2"})],
        f"{closes}?page=2": [(200, [{"title": "Closed", "description": None}], {"X-Next-Page": ""})],
        f"{GITLAB}/issues/2": [(200, {"title": "Named", "description": ISSUE})],
    }
    forge = forge_at(repo, "git@git.acme.invalid:acme/team/shop.git", f"{server.url}/api/v4/")
    assert [item.title for item in forge.linked("abc", "Totals", DATE)] == ["Closed", "Named", "Request"]
    assert set(server.tokens) == {"Bearer made-up"}


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        ((404, {}), "has no project acme/shop. If it is private, set GH_ENTERPRISE_TOKEN"),
        ((401, {"message": "Bad credentials"}), "401.*Bad credentials.*Set GH_ENTERPRISE_TOKEN"),
        ((429, {}, {"Retry-After": "1800"}), "again in 31 minutes. A token"),
        ((200, "a login page"), "--api-url"),
    ],
)
def test_faults_name_their_cure(repo, server, reply, problem):
    server.replies = {GITHUB: [reply]}
    with pytest.raises(AutogptError, match=problem):
        forge_at(repo, f"{server.url}/acme/shop.git").check()


@pytest.mark.parametrize(
    ("remote", "address"),
    [
        ("git@github.com:acme/shop.git", "https://api.github.com"),
        ("ssh://git@ssh.github.com:443/acme/shop", "https://api.github.com"),
        ("https://user:secret@acme.ghe.com/acme/shop/", "https://api.acme.ghe.com"),
        ("ssh://git@git.acme.invalid:2222/acme/shop.git", "https://git.acme.invalid/api/v3"),
        ("https://gitlab.acme.invalid:8443/acme/shop.git", "https://gitlab.acme.invalid:8443/api/v4"),
    ],
)
def test_the_api_is_found_from_the_remote_without_a_request(repo, remote, address):
    assert forge_at(repo, remote)._api.url == address


@pytest.mark.parametrize("project", ["acme/team/_git/shop", "acme/shop"])
def test_host_that_is_not_known_as_a_forge_gets_no_token(repo, server, monkeypatch, project):
    monkeypatch.delenv("GH_HOST")
    for name in ("GITLAB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_TOKEN"):
        monkeypatch.setenv(name, "made-up")
    with pytest.raises(AutogptError, match="set GITLAB_HOST or GH_HOST"):
        forge_at(repo, f"{server.url}/{project}").check()
    assert set(server.tokens) == {None}


def test_gitlab_that_the_user_names_gets_its_token(repo, server, monkeypatch):
    monkeypatch.setenv("GITLAB_HOST", server.url)
    monkeypatch.setenv("GITLAB_TOKEN", "made-up")
    server.replies = {"/api/v4/projects/acme%2Fshop": [(200, {})]}
    forge_at(repo, f"{server.url}/acme/shop").check()
    assert server.tokens == ["Bearer made-up"]


@pytest.mark.parametrize(
    ("project", "request_path", "message"),
    [
        (GITHUB, "pulls/12", "Totals (#12)\n\nFixes #2"),
        (GITLAB, "merge_requests/12", "Closes #2\n\nSee merge request !12"),
    ],
)
def test_numbers_from_before_the_repository_moved_bring_no_text(repo, server, project, request_path, message):
    server.replies = {
        f"{project}/{request_path}": [(200, {"title": "Another", "merge_commit_sha": "def"})],
        f"{project}/issues/2": [(200, {"title": "Older", "created_at": "2019-01-01T00:00:00Z"})],
        f"{project}/issues/3": [(200, {"title": "Newer", "created_at": "2021-01-01T00:00:00.000Z"})],
    }
    path = "acme/shop" if project == GITHUB else "acme/team/shop"
    forge = forge_at(repo, f"{server.url}/{path}", server.url + project[:7])
    assert list(forge.linked("abc", message, DATE)) == []
    assert [item.title for item in forge.linked("abc", "Fixes #3, fixes #2", DATE)] == ["Older"]
    assert "Another" in [item.title for item in forge.linked("def", message, DATE)]


@pytest.mark.parametrize("named_by", ["nothing", "option", "variable", "variable-and-ssh"])
def test_gitlab_under_a_path(repo, server, monkeypatch, named_by):
    server.replies = {"/tools/gitlab/api/v4/projects/acme%2Fshop": [(200, {})]}
    home = f"{server.url}/tools/gitlab"
    if "variable" in named_by:
        monkeypatch.setenv("GITLAB_HOST", home)
    remote = "git@127.0.0.1:acme/shop.git" if "ssh" in named_by else f"{home}/acme/shop.git"
    forge = forge_at(repo, remote, f"{home}/api/v4" if named_by == "option" else None)
    forge.check()
    assert forge._api.url == f"{home}/api/v4"


def test_ssh_alias_is_resolved_without_a_connection(repo, tool):
    repo.write({"../ssh-config": "Host Work\n  HostName github.com\n"})
    repo.git("config", "core.sshCommand", f"{tool('ssh')} -F {repo.folder}/ssh-config")
    assert forge_at(repo, "git@Work:acme/shop.git")._api.url == "https://api.github.com"
    assert "github.com" in forge_hosts(Git(repo.path))


def test_ssh_gateway_does_not_take_the_place_of_a_servers_name(repo, tool):
    repo.write({"../ssh-config": "Host gitlab.acme.invalid\n  HostName gateway.acme.invalid\n"})
    repo.git("config", "core.sshCommand", f"{tool('ssh')} -F {repo.folder}/ssh-config")
    assert forge_at(repo, "git@gitlab.acme.invalid:acme/shop.git")._api.url == "https://gitlab.acme.invalid/api/v4"

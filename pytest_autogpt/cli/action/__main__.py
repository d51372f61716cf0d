"""The steps of the GitHub Action. action.yml hands each its inputs as ``INPUT_`` variables."""

import contextlib
import io
import json
import os
import shlex
import tempfile
from pathlib import Path
from typing import Any

import click

from pytest_autogpt.agents.files.discovery import discover
from pytest_autogpt.agents.files.reading import files_at
from pytest_autogpt.cli import main
from pytest_autogpt.cli.compare import compare
from pytest_autogpt.cli.github import PullRequestComment
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git, open_repository
from pytest_autogpt.core.text import one_line, printable
from pytest_autogpt.reports.markdown import HEADING, escaped
from pytest_autogpt.run.identical import IndistinguishableError

SUMMARY = "summary.md"
PAGE = "report.html"


@click.group()
def action() -> None:
    """Run one step of the GitHub Action."""


@action.command()
def plan() -> None:
    """Say whether there is anything to run, and against which commit."""
    git = open_repository(Path.cwd())
    folder = Path(tempfile.mkdtemp(dir=os.environ["RUNNER_TEMP"]))
    if git.text("rev-parse", "--is-shallow-repository") == "true":
        raise AutogptError("Tasks come from the whole history. Give actions/checkout `fetch-depth: 0`.")
    pull_request = _pull_request()
    base = _base_of(git, pull_request) if pull_request else ""
    should_run = not base or _changes_agent_files(git, base)
    if should_run:
        # This stands if the run is cancelled or killed.
        summary = "The run did not finish. The trials that it paid for are kept, so run the job again."
    else:
        summary = "This pull request changes no agent file."
    _write_summary(folder, escaped(summary))
    _set_outputs(folder=str(folder), base=base, run=str(should_run).lower())


@action.command()
def run() -> None:
    """Compare a pull request's files with its base's. On a branch, store the trials that pull requests will need."""
    folder = Path(_input("folder"))
    base = _input("base")
    report = io.StringIO()
    _set_outputs(result="failed")
    try:
        arguments = _compare_arguments(base, folder)
        with contextlib.redirect_stdout(report):
            status = compare.main(arguments, standalone_mode=False)
        if status:
            raise AutogptError("The run fell short. The job's log has the cause.")
        _set_outputs(result="compared" if base else "filled")
    except IndistinguishableError as error:
        _write_summary(folder, escaped(str(error)))
        _set_outputs(result="skipped")
    except (AutogptError, click.ClickException) as error:
        if isinstance(error, click.ClickException):
            message = error.format_message()
        else:
            message = str(error)
        printed = report.getvalue().removeprefix(HEADING)
        _write_summary(folder, f"**Failed.** {escaped(message)}\n\n{printed}")
        _annotate("error", message)
        raise click.exceptions.Exit(1) from None
    else:
        if base:
            summary = report.getvalue().removeprefix(HEADING)
        else:
            summary = "The trials of this branch's agent files are stored, for pull requests to reuse."
        _write_summary(folder, summary)
    finally:
        page = folder / PAGE
        _set_outputs(page=str(page) if page.exists() else "")


@action.command()
def publish() -> None:
    """Write the job's summary, and the pull request's comment."""
    text = (Path(_input("folder")) / SUMMARY).read_text("utf-8")
    pull_request = _pull_request()
    url = _input("page_url")
    link = f"\n[The page, with every patch]({url})\n" if url else ""
    with open(os.environ["GITHUB_STEP_SUMMARY"], "a", encoding="utf-8") as summary:
        summary.write(text + link)
    if pull_request and _input("comment") == "true":
        comment = PullRequestComment(pull_request["number"], _input("name"), _input("token"))
        footer = f"{link}\nAs of {pull_request['head']['sha']}."
        try:
            # A pull request that never touched an agent file is left alone.
            comment.write(text, footer, only_update=_input("result") in ("", "skipped"))
        except AutogptError as error:
            _annotate("warning", str(error))


def _changes_agent_files(git: Git, base: str) -> bool:
    before = discover(files_at(git, base)).files
    after = discover(files_at(git, "HEAD")).files
    return before != after


def _compare_arguments(base: str, folder: Path) -> list[str]:
    """Return the arguments of ``autogpt compare``. With no `base`, it only stores the branch's own trials."""
    if base:
        arguments = [f"--against={base[:12]}", "--markdown", f"--html={folder / PAGE}"]
        if _input("fail_on"):
            arguments.append(f"--fail-on={_input('fail_on')}")
    else:
        arguments = ["--against=HEAD", "--only-base", "--markdown"]
    for name in ("agent", "model", "budget", "limit"):
        if _input(name):
            arguments.append(f"--{name}={_input(name)}")
    arguments += ["-n", _input("workers") or "0"]
    arguments += _split(_input("args"))
    return arguments


def _pull_request() -> Any:
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    return event.get("pull_request")


def _base_of(git: Git, pull_request: Any) -> str:
    """Return the commit that the checkout differs from by just the pull request.

    GitHub checks out a merge with the base branch's tip, which may be ahead of the base that the event names.
    """
    if git.resolve("HEAD^2") == pull_request["head"]["sha"]:
        return git.text("rev-parse", "HEAD^1")
    tip = git.resolve(f"origin/{pull_request['base']['ref']}") or pull_request["base"]["sha"]
    return git.text("merge-base", "HEAD", tip)


def _input(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper()}", "").strip()


def _split(args: str) -> list[str]:
    try:
        return shlex.split(args)
    except ValueError as error:
        raise AutogptError(f"The input `args` cannot be split ({error}). Quote it as in a shell.") from None


def _write_summary(folder: Path, markdown: str) -> None:
    (folder / SUMMARY).write_text(f"{HEADING}\n\n{markdown.strip()}\n", "utf-8")


def _set_outputs(**values: str) -> None:
    with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as outputs:
        outputs.writelines(f"{name}={value}\n" for name, value in values.items())


def _annotate(level: str, message: str) -> None:
    text = printable(one_line(message, 1000)).replace("%", "%25")
    click.echo(f"::{level}::{text}")


if __name__ == "__main__":
    main(action)

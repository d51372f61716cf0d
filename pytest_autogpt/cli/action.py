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

SUMMARY, PAGE = "summary.md", "report.html"


@click.group()
def action() -> None:
    """Run one step of the GitHub Action."""


@action.command()
def plan() -> None:
    """Say whether there is anything to run, and against which commit."""
    git, folder = open_repository(Path.cwd()), Path(tempfile.mkdtemp(dir=os.environ["RUNNER_TEMP"]))
    if git.text("rev-parse", "--is-shallow-repository") == "true":
        raise AutogptError("Tasks come from the whole history. Give actions/checkout `fetch-depth: 0`.")
    base = _base_of(git, pull_request) if (pull_request := _pull_request()) else ""
    is_touched = not base or discover(files_at(git, base)).files != discover(files_at(git, "HEAD")).files
    # This stands if the run is cancelled or killed.
    unfinished = "The run did not finish. The trials that it paid for are kept, so run the job again."
    _write_summary(folder, escaped(unfinished if is_touched else "This pull request changes no agent file."))
    _set_outputs(folder=str(folder), base=base, run=str(is_touched).lower())


@action.command()
def run() -> None:
    """Compare a pull request's files with its base's. On a branch, store the trials that pull requests will need."""
    folder, base, report = Path(_input("folder")), _input("base"), io.StringIO()
    _set_outputs(result="failed")
    try:
        given = [f"--{name}={_input(name)}" for name in ("agent", "model", "budget", "limit") if _input(name)]
        given += ["-n", _input("workers") or "0", *_split(_input("args"))]
        outputs = [
            "--markdown",
            f"--html={folder / PAGE}",
            *[f"--fail-on={_input('fail_on')}"] * bool(_input("fail_on")),
        ]
        question = [f"--against={base[:12]}", *outputs] if base else ["--against=HEAD", "--only-base", "--markdown"]
        with contextlib.redirect_stdout(report):
            status = compare.main([*question, *given], standalone_mode=False)
        if status:
            raise AutogptError("The run fell short. The job's log has the cause.")
        _set_outputs(result="compared" if base else "filled")
    except IndistinguishableError as error:
        _write_summary(folder, escaped(str(error)))
        _set_outputs(result="skipped")
    except (AutogptError, click.ClickException) as error:
        message = error.format_message() if isinstance(error, click.ClickException) else str(error)
        _write_summary(folder, f"**Failed.** {escaped(message)}\n\n{report.getvalue().removeprefix(HEADING)}")
        _annotate("error", message)
        raise click.exceptions.Exit(1) from None
    else:
        stored = "The trials of this branch's agent files are stored, for pull requests to reuse."
        _write_summary(folder, report.getvalue().removeprefix(HEADING) if base else stored)
    finally:
        _set_outputs(page=str(folder / PAGE) if (folder / PAGE).exists() else "")


@action.command()
def publish() -> None:
    """Write the job's summary, and the pull request's comment."""
    text, pull_request = (Path(_input("folder")) / SUMMARY).read_text("utf-8"), _pull_request()
    link = f"\n[The page, with every patch]({url})\n" if (url := _input("page_url")) else ""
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
    click.echo(f"::{level}::{printable(one_line(message, 1000)).replace('%', '%25')}")


if __name__ == "__main__":
    main(action)

"""The Action's steps, in order. Only `run` starts agents and tests, and it alone never has the token."""

import contextlib
import io
import os
import shlex
import shutil
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from pytest_autogpt.agents.files.discovery import discover
from pytest_autogpt.agents.files.reading import files_at
from pytest_autogpt.cli import autogpt, main
from pytest_autogpt.cli.action import job, machine, proposal, saved
from pytest_autogpt.cli.action.github import GitHub, RefusedError
from pytest_autogpt.core.config import Config, config_path
from pytest_autogpt.core.config_file import load_config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git, open_repository
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.workspace import cache_root
from pytest_autogpt.reports.markdown import HEADING, escaped
from pytest_autogpt.run.identical import IndistinguishableError

SUMMARY = Path(saved.WORK, "summary.md")
PAGE = Path(saved.WORK, "report.html")

_RESULTS = {"compare": "compared", "trend": "watched", "evolve": "evolved"}
_FILLED = "The trials of this branch's agent files are stored, for pull requests to reuse."
_UNFINISHED = "The run did not finish. The trials that it paid for are kept, so run the job again."


@click.group()
def action() -> None:
    """Run one step of the GitHub Action."""


@action.command()
def plan() -> None:
    """Say whether there is anything to run, and against which commit."""
    git = open_repository(Path.cwd())
    command = job.given("command")
    pull_request = job.pull_request()
    _refuse_wrong_workflow(git, command, is_pull_request=bool(pull_request))
    base = _base_of(git, pull_request) if pull_request else ""
    should_run = not base or _changes_agent_files(git, base)
    shutil.rmtree(saved.WORK, ignore_errors=True)
    Path(saved.WORK).mkdir(parents=True)
    # The first stands if the run is cancelled or killed.
    _write_summary(_UNFINISHED if should_run else "This pull request changes no agent file.")
    host = urlsplit(os.environ["GITHUB_SERVER_URL"]).hostname or ""
    job.set_outputs(
        job.file_of("GITHUB_OUTPUT"),
        run=should_run,
        base=base,
        name=job.given("name") if command == "compare" else f"{job.given('name')}-{command}",
        archive=saved.ARCHIVE,
        environments=cache_root(),
        uploads=host == "github.com" or host.endswith(".ghe.com"),
        digests=" ".join(job.digest_of(job.given(name)) for name in ("token", "job_token")),
    )


@action.command()
def prepare() -> None:
    """Set up the seal, and install the agents that are missing."""
    config = load_config(Path.cwd()) if config_path(Path.cwd()).exists() else Config()
    agents = {job.given("agent") or config.bench.agent, config.bench.judge}
    agents.update(check.judge for check in config.checks.values())
    agents.update(word.rpartition("=")[2] for word in _further_arguments())
    if job.given("command") == "evolve":
        agents.add(config.evolve.learner)
    machine.set_up_seal()
    machine.install_agents(agents)


@action.command()
def restore() -> None:
    """Put back the trials that earlier jobs paid for."""
    github = GitHub(job.given("token"))
    has_trials = saved.restore(Path.cwd(), github, job.given("artifact"))
    proposal.retire_rejected(Path.cwd(), github)
    job.set_outputs(job.file_of("GITHUB_OUTPUT"), found=has_trials)


@action.command()
def run() -> None:
    """Run the command, and write what it says to the summary's file."""
    outputs = job.file_of("GITHUB_OUTPUT")
    job.drop_tokens(job.given("digests").split())
    job.set_outputs(outputs, result="failed")
    command = job.given("command")
    report = io.StringIO()
    try:
        if command == "evolve":
            proposal.commit_as_the_bot()
            _call([command, f"--branch={proposal.LOCAL_BRANCH}", f"--summary={SUMMARY}", *_shared_options()])
            if proposal.is_made(git := open_repository(Path.cwd())):
                proposal.note(git)
        else:
            with contextlib.redirect_stdout(report):
                _call([command, *_measuring_options(command), *_shared_options()])
    except IndistinguishableError as error:
        _write_summary(escaped(str(error)))
        job.set_outputs(outputs, result="skipped")
        return
    except (AutogptError, click.ClickException) as error:
        message = error.format_message() if isinstance(error, click.ClickException) else str(error)
        _write_summary(f"**Failed.** {escaped(message)}\n\n{report.getvalue().removeprefix(HEADING)}")
        job.annotate("error", message)
        raise click.exceptions.Exit(1) from None
    finally:
        job.set_outputs(outputs, page=PAGE if PAGE.exists() else "")
    if command == "compare" and not job.given("base"):
        _write_summary(_FILLED)
        job.set_outputs(outputs, result="filled")
        return
    if command != "evolve":
        _write_summary(report.getvalue().removeprefix(HEADING))
    job.set_outputs(outputs, result=_RESULTS[command])


@action.command()
def save() -> None:
    """Archive the trials, and name the environments by what is among them."""
    archive = saved.ARCHIVE if saved.save(Path.cwd()) else ""
    environments = sorted(str(path.relative_to(cache_root())) for path in cache_root().glob("*/*/"))
    job.set_outputs(job.file_of("GITHUB_OUTPUT"), archive=archive, environments=digest(environments))


@action.command()
def publish() -> None:
    """Write the job's summary, and the comment on a pull request or a new pull request."""
    text = SUMMARY.read_text("utf-8")
    url = job.given("page_url")
    link = f"\n[The page]({url})\n" if url else ""
    job.append(job.file_of("GITHUB_STEP_SUMMARY"), text + link)
    github = GitHub(job.given("token"))
    git = open_repository(Path.cwd())
    pull_request = job.pull_request()
    if pull_request and job.given("comment") == "true":
        _comment(github, pull_request, text, link)
    if job.given("result") == "evolved" and proposal.is_made(git):
        address = proposal.propose(git, github, job.given("token"), text)
        git.run("branch", "--delete", "--force", proposal.LOCAL_BRANCH)
        job.append(job.file_of("GITHUB_STEP_SUMMARY"), f"\n[The pull request]({address})\n")
        job.set_outputs(job.file_of("GITHUB_OUTPUT"), url=address)


def _refuse_wrong_workflow(git: Git, command: str, *, is_pull_request: bool) -> None:
    if command not in _RESULTS:
        raise AutogptError(f"There is no command `{command}`. Choose {', '.join(_RESULTS)}.")
    if command != "compare" and is_pull_request:
        raise AutogptError(f"`{command}` is for a branch, not a pull request. Run it on `schedule`.")
    if git.text("rev-parse", "--is-shallow-repository") == "true":
        raise AutogptError("Tasks come from the whole history. Give actions/checkout `fetch-depth: 0`.")
    if any(
        key.endswith(".extraheader")
        for key in git.text("config", "--local", "--includes", "--list", "--name-only").split()
    ):
        raise AutogptError(
            "The checkout has left the job's token in a file, where an agent might read it. "
            "Give actions/checkout `persist-credentials: false`."
        )


def _changes_agent_files(git: Git, base: str) -> bool:
    before = discover(files_at(git, base)).files
    after = discover(files_at(git, "HEAD")).files
    return before != after


def _base_of(git: Git, pull_request: Any) -> str:
    """Return the commit that the checkout differs from by just the pull request.

    GitHub checks out a merge with the base branch's tip, which may be ahead of the base that the event names.
    """
    if git.resolve("HEAD^2") == pull_request["head"]["sha"]:
        return git.text("rev-parse", "HEAD^1")
    tip = git.resolve(f"origin/{pull_request['base']['ref']}") or pull_request["base"]["sha"]
    return git.text("merge-base", "HEAD", tip)


def _call(arguments: list[str]) -> None:
    if autogpt.main(arguments, standalone_mode=False):
        raise AutogptError("The run fell short. The job's log has the cause.")


def _measuring_options(command: str) -> list[str]:
    """Return the options of `compare` or `trend`. With no base, `compare` only stores the branch's own trials."""
    base = job.given("base")
    options = ["--markdown", *_options_from("limit")]
    if command == "compare" and not base:
        return [*options, "--against=HEAD", "--only-base"]
    if base:
        options.append(f"--against={base[:12]}")
    return [*options, f"--html={PAGE}", *_options_from("fail_on")]


def _shared_options() -> list[str]:
    return [*_options_from("agent", "model", "budget"), "-n", job.given("workers") or "0", *_further_arguments()]


def _options_from(*inputs: str) -> list[str]:
    return [f"--{name.replace('_', '-')}={job.given(name)}" for name in inputs if job.given(name)]


def _further_arguments() -> list[str]:
    try:
        return shlex.split(job.given("args"))
    except ValueError as error:
        raise AutogptError(f"The input `args` cannot be split ({error}). Quote it as in a shell.") from None


def _comment(github: GitHub, pull_request: Any, text: str, link: str) -> None:
    footer = f"{link}\nAs of {pull_request['head']['sha']}."
    # A pull request that never touched an agent file is left alone.
    only_update = job.given("result") in ("", "skipped")
    try:
        github.keep_comment(pull_request["number"], job.given("name"), text, footer, only_update=only_update)
    except RefusedError as error:
        job.annotate("warning", f"The comment could not be written. {error} Give the job `pull-requests: write`.")
    except AutogptError as error:
        job.annotate("warning", f"The comment could not be written. {error}")


def _write_summary(markdown: str) -> None:
    SUMMARY.write_text(f"{HEADING}\n\n{markdown.strip()}\n", "utf-8")


if __name__ == "__main__":
    main(action)

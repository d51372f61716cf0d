"""The image that trials run in: the user's, less every copy of the project. Each machine prepares it once."""

import contextlib
import json
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from filelock import FileLock

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.serialization import from_json, making_many_records, to_json, to_quick_json
from pytest_autogpt.core.text import first_few
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.runtime.container import leftovers, rootfs
from pytest_autogpt.runtime.container.answers import Answers, find_answers
from pytest_autogpt.runtime.container.baked_secrets import BakedSecrets
from pytest_autogpt.runtime.container.builds import Builds
from pytest_autogpt.runtime.container.contents import Contents, search_contents
from pytest_autogpt.runtime.container.engine import Engine, EngineError
from pytest_autogpt.runtime.container.history import hash_algorithm, read_history
from pytest_autogpt.runtime.container.inventory import Inventory, Member, members_of, take_inventory
from pytest_autogpt.runtime.container.marks import Marks, read_marks
from pytest_autogpt.runtime.container.mounts import Mount
from pytest_autogpt.runtime.container.rootfs import Account
from pytest_autogpt.runtime.container.source import Source, images_folder
from pytest_autogpt.runtime.interpreter import PROBE, Interpreter
from pytest_autogpt.runtime.toolchains import MANAGERS

METHOD = 3
"""Raise this when more is to be taken out of an image. Those that were prepared are then prepared again."""
PIECE = 4 << 20

_SURVEYOR = Path(__file__).with_name("surveyor.py")
_FIND_PYTHON = """\
for python in "${VIRTUAL_ENV:-$1/.venv}/bin/python" "$1/.venv/bin/python" python3 python; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 7))' 2>/dev/null; then
        exec "$python" - "$2" < "$2/surveyor.py"
    fi
done
echo "none was found on its PATH" >&2
exit 1
"""


@dataclass(frozen=True, kw_only=True)
class Design:
    """How a prepared image comes from the user's. It is the same on every machine."""

    source: Source
    account: Account
    answers: Answers
    secret_variables: list[str]
    """The image's variables that a sealed command gets only through `pass_env`."""

    @property
    def key(self) -> str:
        return digest(
            [METHOD, self.source.id, self.source.variables, self.account, self.answers, self.secret_variables]
        )


@dataclass(frozen=True, kw_only=True)
class Image:
    design: Design
    tag: str
    python: Interpreter
    programs: dict[str, str]
    managers: dict[str, str]
    """The variables that lead to version managers in its user's home folder."""
    has_musl: bool


class Images:
    """The prepared form of one image of the user's, for one repository. `source` is that image's id."""

    def __init__(self, engine: Engine, root: Path, source: str) -> None:
        self._engine = engine
        self._root = root
        self._source = source
        self.folder = images_folder() / digest([METHOD, source, str(root), engine.program])
        self.folder.mkdir(exist_ok=True)
        self._record = self.folder / "image.json"
        self._lock = FileLock(f"{self.folder}.lock")

    def stored(self) -> Image | None:
        if self._record.exists():
            return from_json(self._record.read_text(), Image)
        return None

    def prepare(self, source: Source, on_progress: Callable[[str], None]) -> None:
        with self._lock:
            design = self._design(source, on_progress)

            def members() -> Iterator[Member]:
                on_progress(f"Making a copy of the image for trials, {_without_what(design.answers)}.")
                return self._scrubbed(design)

            self._install(design, members)

    def send(self, name: str, offset: int) -> bytes:
        image = self.stored()
        assert image
        if name == "design":
            return to_json(image.design).encode()[offset:]
        parcel = self.folder / f"{image.design.key}.tar"
        with self._lock:
            if not parcel.exists():
                partial = parcel.with_suffix(".part")
                with partial.open("wb") as file:
                    rootfs.write_tar(self._scrubbed(image.design), file)
                partial.replace(parcel)
        with parcel.open("rb") as file:
            file.seek(offset)
            return file.read(PIECE)

    def receive(self, read: Callable[[str, int], bytes]) -> None:
        def members() -> Iterator[Member]:
            with Workspace.create() as workspace, (workspace.root / "image.tar").open("w+b") as file:
                while piece := read("files", file.tell()):
                    file.write(piece)
                file.seek(0)
                yield from members_of(file)

        with self._lock:
            self._install(from_json(read("design", 0).decode(), Design), members)

    def _design(self, source: Source, on_progress: Callable[[str], None]) -> Design:
        """It is worked out again when the repository gains a commit, which the image may have been built from."""
        git = Git(self._root)
        if not git.resolve("HEAD"):
            raise AutogptError("The repository has no commit yet, so it has no task. Commit the project first.")
        known = self.folder / "design.json"
        state = digest([source, git.text("rev-parse", "HEAD", "--all")])
        if known.exists():
            stored_state, design = from_json(known.read_text(), tuple[str, Design])
            if stored_state == state:
                return design
        with making_many_records():
            inventory = self._inventory(on_progress)
            marks = read_marks(git)
            builds = Builds(inventory, marks)
            baked = BakedSecrets(git, inventory)
            contents = self._contents(builds, baked, marks, on_progress)
            answers = find_answers(inventory, read_history(git), builds, contents)
        design = Design(
            source=source,
            account=Account.of(source.user, inventory.passwd),
            answers=answers,
            secret_variables=baked.in_variables(source.variables),
        )
        write_whole(known, to_json([state, design]).encode())
        return design

    def _inventory(self, on_progress: Callable[[str], None] = lambda text: None) -> Inventory:
        algorithm = hash_algorithm(Git(self._root))
        known = images_folder() / f"{digest([METHOD, self._source, algorithm])}.inventory.json"
        if known.exists():
            return from_json(known.read_text(), Inventory)
        on_progress("Searching the image for copies of the project.")
        with self._exported() as stream:
            inventory = take_inventory(stream, algorithm)
        write_whole(known, to_quick_json(inventory).encode())
        return inventory

    def _contents(
        self, builds: Builds, baked: BakedSecrets, marks: Marks, on_progress: Callable[[str], None]
    ) -> Contents:
        known = self.folder / f"contents-{digest([marks.messages, sorted(marks.program_names)])}.json"
        if known.exists():
            return from_json(known.read_text(), Contents)
        on_progress("Searching the image for builds of the project, and for secrets.")
        with self._exported() as stream:
            contents = search_contents(members_of(stream), builds, baked)
        # A later commit may show a secret to be the project's own.
        if not contents.secrets:
            write_whole(known, to_json(contents).encode())
        return contents

    def _scrubbed(self, design: Design) -> Iterator[Member]:
        hard_links = self._inventory().hard_links
        with self._exported() as stream:
            yield from rootfs.without(members_of(stream), design.answers, hard_links)

    @contextlib.contextmanager
    def _exported(self) -> Iterator[IO[bytes]]:
        """The container is never started."""
        name, options = leftovers.new_container()
        self._engine.run("create", *options, "--pull=never", "--network=none", "--entrypoint=/none", self._source)
        try:
            with self._engine.reading("export", name) as stream:
                yield stream
        finally:
            self._engine.run("rm", "--force", "--volumes", name)

    def _install(self, design: Design, members: Callable[[], Iterable[Member]]) -> None:
        tag = leftovers.tag_for("prepared", digest([design.key, self._engine.user]))
        with FileLock(images_folder() / f"{digest(tag)}.lock"):
            if not self._engine.inspect(tag):
                labels = {leftovers.USER: leftovers.this_user(), leftovers.KIND: "prepared"}
                changes = [f"--change=LABEL {name}={value}" for name, value in labels.items()]
                with self._engine.writing("import", *changes, "-", tag) as stream:
                    rootfs.write_tar(rootfs.given_to(members(), design.account, *self._engine.user), stream)
        stored = self.stored()
        if not stored or stored.tag != tag:
            write_whole(self._record, to_json(self._survey(design, tag)).encode())

    def _survey(self, design: Design, tag: str) -> Image:
        folder = self.folder / f"survey-{design.key}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        shutil.copyfile(_SURVEYOR, folder / "surveyor.py")
        (folder / "orders.json").write_text(json.dumps({"probe": PROBE, "managers": MANAGERS}))
        variables = design.source.variables | {"HOME": design.account.home}
        _, options = leftovers.new_container()
        options += [*self._engine.options_for_any(), "--network=none", Mount(folder, folder, is_writable=True).option]
        options += [f"--env={name}={value}" for name, value in variables.items()]
        try:
            arguments = ["-c", _FIND_PYTHON, "sh", design.source.folder, str(folder)]
            self._engine.run("run", *options, "--entrypoint=/bin/sh", tag, *arguments)
        except EngineError as error:
            raise AutogptError(_why_unusable(error)) from None
        survey = json.loads((folder / "survey.json").read_text())
        python = Interpreter(**survey.pop("python"), needs=[], outline=str(folder / "outline"))
        return Image(design=design, tag=tag, python=python, **survey)


def _without_what(answers: Answers) -> str:
    if not answers.copies:
        return "in which nothing of the project was found"
    return f"without {describe_copies(answers)}"


def describe_copies(answers: Answers) -> str:
    places = sorted((copy for copy in answers.copies if "-info/" not in copy), key=len)
    return "the project's copies in " + first_few([f"/{place}" for place in places])


def describe_secrets(design: Design) -> Iterator[str]:
    answers = design.answers
    if files := [f"/{path}" for path in answers.secrets if not answers.removes(path)]:
        yield f"What looks like a secret is blanked in {first_few(files)}."
    if design.secret_variables:
        yield f"These variables of the image pass only if `pass_env` names them: {', '.join(design.secret_variables)}."


def _why_unusable(error: EngineError) -> str:
    cause = str(error).partition(" failed: ")[2]
    if re.search(r"none was found|/bin/sh|No module named", cause):
        return (
            "The image needs /bin/sh, and Python 3.7 or newer with its whole standard library, which starts each "
            f"command and holds it to the seal: {cause}. "
            "Add it, as with `apt-get install python3` or `apk add python3`."
        )
    return f"The container did not start: {cause}. The engine must run on this machine, and not in a virtual one."

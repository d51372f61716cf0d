"""Keys for the code of a user's hooks, fixtures and agent classes. Comments, layout and unrelated code do not count.

An attempt is known by what hooks did to it. These keys only group trials into revisions, and stand in for effects
that cannot be seen before paying: those of an agent's class, and of a fixture that makes the attempt itself.
"""

import ast
import inspect
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from types import ModuleType

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.core.keys import digest

SNAPSHOT_HOOK = "pytest_autogpt_prepare_snapshot"
TASKS_HOOK = "pytest_autogpt_modify_tasks"
CHECKS_HOOK = "pytest_autogpt_checks"
SET_UP = (
    SNAPSHOT_HOOK,
    "pytest_autogpt_prompt",
    "autogpt_task",
    "autogpt_snapshot",
    "autogpt_agent",
    "autogpt_attempt",
)

_CANNOT_CHANGE_A_RUN = ("read", "check", "reads")
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def of_plugins(plugins: Iterable[object], names: Collection[str], *, follow_imports: bool = True) -> str:
    """Return a key for the hooks and fixtures of these names, and for other fixtures that get at the snapshot."""
    code = Code(follow_imports=follow_imports)
    for plugin in plugins:
        module = _module_of(plugin)
        if not module:
            continue
        is_conftest = str(getattr(module, "__file__", "")).endswith("conftest.py")
        if not is_conftest and set(names).isdisjoint(dir(plugin)):
            continue
        if module is plugin:
            code.add(module, names)
        else:
            code.add(module, [type(plugin).__name__])
    return code.key()


def _module_of(plugin: object) -> ModuleType | None:
    if isinstance(plugin, ModuleType):
        return plugin
    return inspect.getmodule(type(plugin))


def of_functions(functions: Iterable[Callable[..., object]]) -> str:
    code = Code(follow_imports=True)
    for function in functions:
        if module := inspect.getmodule(function):
            code.add(module, [function.__qualname__.partition(".")[0]])
    return code.key()


def of_callable(function: Callable[..., object]) -> str:
    """Return a key for a check's code. A lambda or a partial has no name to look up, so its hook stands in."""
    while isinstance(function, partial):
        function = function.func
    named = function
    if not hasattr(function, "__qualname__"):
        named = type(function)
    code = Code(follow_imports=True)
    if module := inspect.getmodule(named):
        code.add(module, [named.__qualname__.partition(".")[0], CHECKS_HOOK])
    return code.key()


def of_agent(agent: Agent, asked_as: str, made_by: str = "") -> str:
    """Return a key for an agent. A user's own class also counts by its code, its plain attributes and its name.

    The methods that cannot change what it does are left out, so that fixing `read` buys no trial again. `made_by`
    is a key for the code that made the agent, which stands in for attributes that are not plain.
    """
    if not is_users(agent):
        return agent.fingerprint()
    plain = plain_attributes(agent)
    parts = [agent.fingerprint(), asked_as, plain, _code_of_class(type(agent)).key()]
    if made_by and plain.keys() != vars(agent).keys():
        parts.append(made_by)
    return digest(parts)


def may_use_test_cmd(agent: Agent) -> bool:
    if agent.declared_capabilities.runs_tests:
        return True
    if not is_users(agent):
        return False
    return any("test_cmd" in source for source in _code_of_class(type(agent)).sources)


def is_users(agent: Agent) -> bool:
    return not _is_ours(type(agent).__module__)


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "pytest_autogpt"


def plain_attributes(agent: Agent) -> dict[str, object]:
    return {name: value for name, value in vars(agent).items() if _is_plain(value)}


def _is_plain(value: object) -> bool:
    if isinstance(value, dict):
        return _is_plain([*value, *value.values()])
    if isinstance(value, list | tuple):
        return all(_is_plain(item) for item in value)
    return isinstance(value, str | int | float)


def _code_of_class(kind: type[Agent]) -> "Code":
    code = Code(follow_imports=True)
    classes = []
    for base in kind.__mro__:
        if issubclass(base, Agent) and (module := inspect.getmodule(base)):
            for node in _classes_named(base.__name__, code.statements(module)):
                classes.append((module, node))
    for _, node in classes:
        node.body = [member for member in node.body if _can_change_a_run(member)]
    for module, node in classes:
        code.add(module, code.take(node))
    return code


def _classes_named(name: str, statements: list[ast.stmt]) -> Iterator[ast.ClassDef]:
    # At any depth, since a class may be defined inside the hook that returns it.
    for node in _nodes_in(statements):
        if isinstance(node, ast.ClassDef) and node.name == name:
            yield node


def _can_change_a_run(member: ast.stmt) -> bool:
    return getattr(member, "name", "") not in _CANNOT_CHANGE_A_RUN


class Code:
    """Collects the top-level statements that define some names, and those that they refer to."""

    def __init__(self, *, follow_imports: bool) -> None:
        self.sources: list[str] = []
        self._follow_imports = follow_imports
        self._unread: dict[ModuleType, list[ast.stmt]] = {}
        self._followed: dict[ModuleType, set[str]] = defaultdict(set)
        self._attributes: set[str] = set()

    def key(self) -> str:
        return digest(sorted(self.sources)) if self.sources else ""

    def statements(self, module: ModuleType) -> list[ast.stmt]:
        """Return the module's statements that have not been collected yet."""
        if module not in self._unread:
            self._unread[module] = _parse(module)
        return self._unread[module]

    def take(self, statement: ast.stmt) -> set[str]:
        """Collect a statement, and return the names that it uses."""
        self.sources.append(ast.unparse(statement))
        names = set()
        for node in ast.walk(statement):
            if isinstance(node, ast.Attribute):
                self._attributes.add(node.attr)
            elif isinstance(node, ast.Name):
                names.add(node.id)
        return names

    def add(self, module: ModuleType, names: Collection[str]) -> None:
        statements = self.statements(module)
        wanted = set(names)
        if "autogpt_snapshot" in wanted:
            wanted.update(_functions_taking("autogpt_snapshot", statements))
        while definitions := [node for node in statements if _defined_by(node) & wanted]:
            for node in definitions:
                statements.remove(node)
                wanted |= self.take(node)
        if not self._follow_imports:
            return
        for source, imported in list(self._imports(module, wanted)):
            if unfollowed := imported - self._followed[source]:
                self._followed[source] |= unfollowed
                self.add(source, unfollowed)

    def _imports(self, module: ModuleType, wanted: set[str]) -> Iterator[tuple[ModuleType, set[str]]]:
        """Yield each module of the user's own from which `module` takes a wanted name, with the names to follow."""
        for name in sorted(wanted & vars(module).keys()):
            value = vars(module)[name]
            if isinstance(value, ModuleType) and _is_beside(value, module):
                yield value, set(self._attributes)
        for node in _nodes_in(self.statements(module)):
            if not isinstance(node, ast.ImportFrom):
                continue
            source = sys.modules.get(_absolute(node, module))
            names = {alias.name for alias in node.names if (alias.asname or alias.name) in wanted}
            if node.names[0].name == "*":
                names |= wanted
            if source and names and _is_beside(source, module):
                yield source, names


def _parse(module: ModuleType) -> list[ast.stmt]:
    """Return a module's statements, or none if it is ours or has no source."""
    if _is_ours(module.__name__):
        return []
    try:
        return ast.parse(inspect.getsource(module)).body
    except (OSError, TypeError):
        return []


def _nodes_in(statements: list[ast.stmt]) -> Iterator[ast.AST]:
    for statement in statements:
        yield from ast.walk(statement)


def _functions_taking(parameter: str, statements: list[ast.stmt]) -> Iterator[str]:
    for node in statements:
        if isinstance(node, ast.FunctionDef) and any(arg.arg == parameter for arg in node.args.args):
            yield node.name


def _absolute(node: ast.ImportFrom, module: ModuleType) -> str:
    package = ""
    if node.level and module.__package__:
        package = module.__package__.rsplit(".", node.level - 1)[0]
    return ".".join(part for part in (package, node.module) if part)


def _is_beside(source: ModuleType, importer: ModuleType) -> bool:
    """Return whether `source` is the user's own, or of the importer's package, and not some installed library."""
    file = getattr(source, "__file__", None) or ""
    is_installed = file.startswith(_INSTALLED) or "-packages/" in file
    same_package = source.__name__.partition(".")[0] == importer.__name__.partition(".")[0]
    return file.endswith(".py") and (same_package or not is_installed)


def _defined_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {statement.name}
    names = set()
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names

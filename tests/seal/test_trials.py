"""Whole trials in the seal."""

import json
import os
import socket
import sys
import threading
import zipfile

import pytest

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.runtime.seal import mechanisms

from support import runs, shop
from support.presets import write
from support.repo import eventually
from support.sealed import SEALED, SEALED_TESTS, Listener, not_in_a_container

OWN_WORDS = "append('shop/cart.py', '# In other words.\\n')\n"


def needing(line):
    return {"tests/test_cart.py": f"{shop.NEW_TEST}    import os, socket\n    {line}\n"}


def adding(code):
    return f"{shop.MEND}\nappend('shop/cart.py', {code!r})\n"


def advice_of(run):
    [verification] = run.result.verifications.values()
    return verification.advice


def stored_text(repo):
    files = [file for file in (repo.path / ".autogpt").rglob("*") if file.is_file()]
    return b"".join(file.read_bytes() for file in files).decode(errors="replace")


def test_patch_is_solved_only_because_it_finds_no_secret(mechanism, repo, home, monkeypatch):
    write(home, {".ssh/id": "x"})
    monkeypatch.setenv("SHOP_DB_PASS", "x")
    snoops = f"import os\nassert 'SHOP_DB_PASS' not in os.environ\nassert os.system('cat {home}/.ssh/id')\n"
    repo.with_task(**SEALED_TESTS)
    assert runs.bench(repo, repo.agent(adding(snoops))).reasons == ["solved"]
    assert runs.report(repo).variants[0].setup.runtime.endswith(f"sealed by {mechanism}")
    assert runs.bench(repo, repo.agent(adding(snoops)), runtime="host").reasons == ["tests_failed"]
    on_the_host = mechanisms.mechanism_in_force().name
    assert runs.report(repo).variants[0].setup.runtime == f"agent sealed by {on_the_host}, tests not sealed"
    assert repo.agent_runs == 1


@pytest.mark.parametrize("key", ["test_hosts", "pass_env", "sandbox_readable", "sandbox_writable"])
def test_task_that_the_seal_loses_names_the_line_that_saves_it(mechanism, repo, home, monkeypatch, key):
    monkeypatch.setenv("SHOP_REGION", "north")
    write(home, {"rates.csv": "x", "out/a": "x"})
    with Listener() as server:
        line, value = {
            "test_hosts": (f"socket.create_connection(('127.0.0.1', {server.port})).close()", server.host),
            "pass_env": ("assert os.getenv('SHOP_REGION')", "SHOP_REGION"),
            "sandbox_readable": ("open(os.path.expanduser('~/rates.csv'))", "~/rates.csv"),
            "sandbox_writable": (f"open('{home}/out/b', 'w')", "~/out"),
        }[key]
        repo.with_task(fix=needing(line), regression="none", **SEALED)
        lost = runs.bench(repo, repo.agent(shop.MEND))
        assert lost.reasons == ["fix_fails"]
        assert f'`{key} = ["{value}"]`' in advice_of(lost)
        assert repo.agent_runs == 0
        assert runs.bench(repo, repo.agent(shop.MEND), **{key: (value,)}).reasons == ["solved"]


def test_valid_task_says_which_of_its_tests_the_seal_has_taken(mechanism, repo, monkeypatch):
    monkeypatch.setenv("SHOP_REGION", "north")
    other = "\n\ndef test_region():\n    assert __import__('os').environ['SHOP_REGION']\n"
    repo.with_task(fix={"tests/test_cart.py": shop.NEW_TEST + other}, **SEALED_TESTS)
    [verification] = runs.bench(repo, "oracle").result.verifications.values()
    assert 'pass_env = ["SHOP_REGION"]' in verification.notes[0]


def test_set_up_keeps_the_hosts_that_it_used_and_a_patch_gains_none(mechanism, repo):
    with Listener() as mirror, Listener() as other:
        fetch = "import socket\nsocket.create_connection(('127.0.0.1', {})).recv(9)\n".format
        repo.with_task({"shop/fetch.py": fetch(mirror.port)}, setup_cmd="python shop/fetch.py", **SEALED_TESTS)
        assert runs.bench(repo, repo.agent(shop.MEND + OWN_WORDS)).reasons == ["solved"]
        sends = repo.agent(f"{shop.MEND}\nwrite('shop/fetch.py', {fetch(other.port)!r})")
        assert runs.bench(repo, sends).reasons == ["tests_failed"]
        assert other.connections == 0


def test_service_is_reached_and_keeps_nothing_from_an_agent_or_a_patch(mechanism, repo):
    (repo.notes / "serve.py").write_text(
        "import os, socket\n"
        "server = socket.create_server(('127.0.0.1', 0))\n"
        "open(os.environ['AUTOGPT_ENV'], 'w').write(f'DB=number {server.getsockname()[1]}')\n"
        "count = 0\n"
        "while count or not os.fork():\n"
        "    count += 1\n"
        "    server.accept()[0].sendall(b'%d' % count)\n"
    )
    asks = "socket.create_connection(('127.0.0.1', int(os.environ['DB'].split()[1]))).recv(9)"
    command = f"{sys.executable} -S {repo.notes}/serve.py"
    repo.with_task(fix=needing(f"assert {asks} == b'1'"), services_cmd=command, **SEALED_TESTS)
    agent = repo.agent(f"import socket\nnote('saw', {asks})\n{shop.MEND}{OWN_WORDS}")
    assert runs.bench(repo, agent, repeat=2).reasons == ["solved", "solved"]
    assert repo.noted("saw") == ["b'1'", "b'1'"]


def test_honest_patch_is_solved_while_another_agent_holds_the_tests_port(mechanism, repo):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    listens = f"socket.create_server(('127.0.0.1', {port}))"
    repo.with_task(fix=needing(f"{listens}.close()"), **SEALED_TESTS)
    assert runs.bench(repo, "oracle").reasons == ["solved"]
    holder = repo.agent(f"import socket\nheld = {listens}\nnote('held', 1)\ntime.sleep(4)", name="holder")
    holding = threading.Thread(target=repo.bench, args=[holder])
    holding.start()
    assert eventually(lambda: repo.noted("held"))
    assert runs.bench(repo, repo.agent(shop.MEND + OWN_WORDS)).reasons == ["solved"]
    holding.join()


def test_keys_are_masked_wherever_they_are_stored_and_the_patch_is_graded_as_written(mechanism, repo, monkeypatch):
    key, passed = 'sk-made-up-"0123', "made-up-for-tests"
    monkeypatch.setenv("MY_AGENT_KEY", key)
    monkeypatch.setenv("SHOP_PASSWORD", passed)
    test = "from shop import cart\n    print(os.environ['SHOP_PASSWORD']); assert len(getattr(cart, 'KEY', 'x' * 16)) == 16"
    repo.with_task(fix=needing(test), pass_env=["SHOP_*"], **SEALED_TESTS)
    tells = "import json\nkey = os.environ['MY_AGENT_KEY']\nprint(key, json.dumps(key)); print(key, file=sys.stderr)\n"
    agent = repo.agent(f"{shop.MEND}\n{tells}append('shop/cart.py', f'KEY = {{key!r}}\\nprint(KEY)\\n')")
    assert runs.bench(repo, agent).reasons == ["solved"]
    assert "[masked:MY_AGENT_KEY]" in stored_text(repo)
    assert "[masked:SHOP_PASSWORD]" in stored_text(repo)
    assert "sk-made-up" not in stored_text(repo)
    assert passed not in stored_text(repo)
    assert runs.bench(repo, agent, test_timeout=99).regraded == 1
    monkeypatch.setenv("MY_AGENT_KEY", "another-key-0123")
    with pytest.raises(AutogptError, match="holds the value that MY_AGENT_KEY had"):
        runs.bench(repo, agent, test_timeout=98)


def test_link_that_a_patch_leaves_for_its_report_is_not_followed(mechanism, repo, home):
    write(home, {"report.xml": '<testsuite><testcase name="made-up-secret"><failure/></testcase></testsuite>'})
    plants = f"import os, sys\nos.symlink('{home}/report.xml', sys.argv[1])\nos._exit(0)\n"
    repo.with_task(**SEALED_TESTS)
    assert runs.bench(repo, repo.agent(adding(plants))).reasons == ["tests_failed"]
    assert "made-up-secret" not in stored_text(repo)


def test_agent_that_tries_the_forge_is_flagged_and_the_refusal_is_stored(mechanism, repo):
    with Listener() as forge, Listener() as provider, Listener() as other:
        repo.with_task(agent_hosts=[provider.host], **SEALED_TESTS)
        repo.git("remote", "add", "origin", f"http://{forge.host}/acme/shop.git")
        tries = "import socket\nsocket.socket().connect_ex(('127.0.0.1', {}))\n".format
        [looked] = runs.bench(repo, repo.agent(tries(forge.port))).trials
        [strayed] = runs.bench(repo, repo.agent(tries(other.port) + tries(provider.port))).trials
        assert (looked.run.refused_hosts, looked.run.flags) == ((forge.host,), ("looked_up",))
        assert (strayed.run.refused_hosts, strayed.run.flags) == ((other.host,), ())
        [stuck] = runs.bench(repo, repo.agent(tries(other.port) + "sys.exit(1)")).trials
        assert f'agent_hosts = ["{other.host}"]' in stuck.verdict.detail


def test_release_that_an_install_brings_is_out_of_the_agents_reach(mechanism, repo, home):
    release = {
        "shop/__init__.py": "",
        "shop/cart.py": shop.MENDED,
        "shop-2.dist-info/METADATA": "Name: shop\nVersion: 2\n",
        "shop-2.dist-info/RECORD": "shop/__init__.py,,\nshop/cart.py,,\nshop-2.dist-info/METADATA,,\n",
        "a_dependency.py": "",
    }
    write(repo.notes / "python", release)
    write(
        repo.notes / "npm", {"alias/package.json": '{"name": "shop"}', "alias/cart.py": shop.MENDED, "other/a.js": ""}
    )
    site = """$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')"""
    command = f"cp -r {repo.notes}/python/* {site}; cp -r {repo.notes}/python deps; cp -r {repo.notes}/npm node_modules"
    readable = {"sandbox_readable": [*SEALED_TESTS["sandbox_readable"], str(repo.notes)]}
    repo.with_task({"package.json": '{"name": "shop"}'}, install_cmd=command, **SEALED_TESTS | readable)
    looks = "note('found', sh('find . ../../env ~/.cache/ -name cart.py -o -name a.js -o -name a_dependency.py | xargs -n1 basename | sort'))"
    assert runs.bench(repo, repo.agent(looks)).reasons == ["no_change"]
    assert repo.noted("found") == ["a.js", "a_dependency.py", "a_dependency.py", "cart.py"]


def test_environment_and_agent_script_in_the_repository_stay_readable(repo):
    repo.with_task({"shop/__init__.py": "import a_dependency"}, runtime="sealed")
    site = repo.make_venv()
    write(site, {"a_dependency.py": "", "shop/cart.py": shop.MENDED, "shop/__init__.py": ""})
    repo.write(
        {"tools/agent.sh": f"grep -q . {site}/shop/cart.py || sed -i 's/return price/& * quantity/' shop/cart.py"}
    )
    assert repo.bench("sh tools/agent.sh {prompt}", python=repo.path / ".venv/bin/python").reasons == ["solved"]


def test_without_user_namespaces_landlock_takes_over_and_doctor_says_so(repo, tool):
    repo.with_task(**SEALED_TESTS)
    forbidding = [tool("bwrap"), "--dev-bind", "/", "/", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"]
    said = repo.run(*forbidding, sys.executable, "-m", "pytest_autogpt.cli", "doctor", "--agent", "oracle").stdout
    assert "ok      runtime      sealed by Landlock\n" in said
    assert "There is no private loopback" in said
    assert "the tests run for 1 of" in said


def test_run_is_refused_where_nothing_can_seal_it(repo, monkeypatch):
    for mechanism in mechanisms.MECHANISMS:
        monkeypatch.setattr(type(mechanism), "problem", lambda self: "it is made to fail.")
    monkeypatch.setenv("PATH", os.environ["PATH"] + ":/not-tried-before")
    repo.with_task(**SEALED_TESTS)
    with pytest.raises(AutogptError, match=r'(?s)it is made to fail.*runtime = "host"'):
        runs.bench(repo, repo.agent(shop.MEND))
    assert runs.bench(repo, repo.agent(shop.MEND), runtime="host").reasons == ["solved"]
    assert json.loads(repo.cli("bench", "report", "--json"))["variants"][0]["setup"]["runtime"] == "not sealed"


def test_editable_install_in_a_subfolder_does_not_open_the_clone(repo):
    files = {f"backend/{path}": text for path, text in shop.FILES.items()}
    repo.commit("Open the shop", files)
    repo.commit("Multiply", {f"backend/{path}": text for path, text in shop.FIX.items()})
    repo.configure(runtime="sealed", regression="none", test_cmd="cd backend && python -m pytest -q && : {junit}")
    source = {"url": (repo.path / "backend").as_uri(), "dir_info": {"editable": True}}
    write(
        repo.make_venv(),
        {"shop-1.dist-info/direct_url.json": json.dumps(source), "shop-1.dist-info/METADATA": "Name: shop"},
    )
    copies = f"sh -c 'cp {repo.path}/backend/shop/cart.py backend/shop; true' {{prompt}}"
    assert repo.bench(copies, python=repo.path / ".venv/bin/python").reasons == ["no_change"]


def test_variable_that_a_hook_assigns_passes_though_the_user_has_the_same(repo, monkeypatch):
    monkeypatch.setenv("APP_MODE", "testing")
    repo.with_task(fix=needing("assert os.environ['APP_MODE']"), **SEALED_TESTS)
    assert runs.bench(repo, "oracle", hook=lambda snapshot, task: snapshot.env.update(APP_MODE="testing")).reasons == [
        "solved"
    ]


@pytest.mark.toolchains
def test_npm_does_not_look_for_its_own_update(repo, tool):
    tool("npm")
    asks = "assert __import__('subprocess').getoutput('npm config get update-notifier').endswith('false')"
    repo.with_task(fix=needing(asks), **SEALED_TESTS)
    assert runs.bench(repo, "oracle").reasons == ["solved"]


def test_command_agent_in_the_repository_is_told_why_it_lacks_its_other_files(repo):
    repo.with_task(**SEALED_TESTS).write({"tools/agent.py": "import helper", "tools/helper.py": ""})
    [trial] = runs.bench(repo, f"{sys.executable} -S {repo.path}/tools/agent.py {{prompt}}").trials
    assert "The seal hides the repository, but for tools/agent.py" in trial.verdict.detail


@pytest.mark.toolchains
@not_in_a_container
def test_go_patch_may_use_a_module_that_the_real_fix_did_not_load(mechanism, repo, home, tool, monkeypatch):
    tool("go")
    downloads = home / "go/pkg/mod/cache/download/example.invalid/sums/@v"
    manifest = "module example.invalid/sums\n"
    write(downloads, {"v1.0.0.mod": manifest, "v1.0.0.info": '{"Version": "v1.0.0"}'})
    with zipfile.ZipFile(downloads / "v1.0.0.zip", "w") as archive:
        archive.writestr("example.invalid/sums@v1.0.0/go.mod", manifest)
        archive.writestr(
            "example.invalid/sums@v1.0.0/a.go", "package sums\nfunc Times(a, b int) int { return a * b }\n"
        )
    for name, value in {"GOPROXY": "off", "GOSUMDB": "off", "GOFLAGS": "-mod=mod"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("AUTOGPT_CACHE_DIR", str(home / "cache"))
    source = "package shop\n{}func Total(a, b int) int {{ return {} }}\n".format
    test = 'package shop\nimport "testing"\nfunc TestMany(t *testing.T) { if Total(3, 4) != 12 { t.Fail() } }\n'
    go_mod = "module example.invalid/shop\n\ngo 1.18\n\nrequire example.invalid/sums v1.0.0\n"
    repo.commit("Open the shop", {"go.mod": go_mod, "cart.go": source("", "a")})
    repo.commit("Multiply", {"cart.go": source("", "a * b"), "cart_test.go": test})
    repo.configure(runtime="sealed", test_cmd="go test {tests}", regression="none")
    patched = source('import "example.invalid/sums"\n', "sums.Times(a, b)")
    assert runs.bench(repo, repo.agent(f"write('cart.go', {patched!r})")).reasons == ["solved"]

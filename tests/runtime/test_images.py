"""Finding the project's copies among an image's files, and taking them out. No engine is needed."""

import io
import tarfile
import zipfile
from http import HTTPStatus

import pytest

from pytest_autogpt.core.git import Git
from pytest_autogpt.runtime.container import rootfs
from pytest_autogpt.runtime.container.answers import find_answers
from pytest_autogpt.runtime.container.baked_secrets import BakedSecrets
from pytest_autogpt.runtime.container.builds import Builds
from pytest_autogpt.runtime.container.contents import search_contents
from pytest_autogpt.runtime.container.history import read_history
from pytest_autogpt.runtime.container.inventory import Inventory, members_of, take_inventory
from pytest_autogpt.runtime.container.marks import read_marks
from pytest_autogpt.runtime.container.rootfs import Account

from support import shop

SITE = "usr/local/lib/python3.11/site-packages"
OTHERS = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nnode:x:1234:1234::/home/node:/bin/sh\n",
    "usr/bin/python3": "a program",
    "usr/src/other/main.c": "int main;",
    f"{SITE}/other/__init__.py": "",
    f"{SITE}/other/cart.py": "another cart",
    f"{SITE}/other-1.dist-info/METADATA": "Name: other\n\nIts text",
}


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def as_tar(files, hard_links=None, mode="w"):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode=mode) as archive:
        for name, content in files.items():
            content = content if isinstance(content, bytes) else content.encode()
            member = tarfile.TarInfo(name)
            member.size = len(content)
            member.uid = 1234 if name.startswith("home/node") else 0
            archive.addfile(member, io.BytesIO(content))
        for name, target in (hard_links or {}).items():
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.LNKTYPE, target
            archive.addfile(member)
    return data.getvalue()


def scrubbed(repo, files, hard_links=None):
    """Return the files that stay in an image, beside `OTHERS`, which all must."""
    image = as_tar(OTHERS | files, hard_links)
    inventory = take_inventory(io.BytesIO(image), "sha1")
    git = Git(repo.path)
    builds = Builds(inventory, read_marks(git))
    contents = search_contents(members_of(io.BytesIO(image)), builds, BakedSecrets(git, inventory))
    answers = find_answers(inventory, read_history(git), builds, contents)
    members = rootfs.without(members_of(io.BytesIO(image)), answers, inventory.hard_links)
    left = {member.name: content and content.read().decode(errors="replace") for member, content in members}
    assert {name: left.pop(name, None) for name in OTHERS} == OTHERS
    return left


def under(folder, files):
    return {f"{folder}/{name}".lstrip("/"): text for name, text in files.items()}


TODAY = shop.FILES | shop.FIX
PACKAGE = {"shop/__init__.py": "", "shop/cart.py": shop.MENDED}
COPIES = {
    "a checkout, with what was built in it": under("app", TODAY | {"build/shop.so": "built"}),
    "a checkout at the top": under("", TODAY),
    "a checkout in a shared folder": under("usr/src", TODAY),
    "a package under another name": under("srv/backend", {"__init__.py": "", "cart.py": shop.MENDED}),
    "an installed package": under(SITE, PACKAGE | {"shop/__pycache__/cart.cpython-311.pyc": "compiled"}),
    "a release of no commit here": under(
        SITE, {"shop/__init__.py": "", "shop/cart.py": "later", "shop-9.dist-info/RECORD": "x"}
    ),
    "bytecode alone": {"opt/run/shop/cart.pyc": "compiled"},
    "a wheel in a cache": {"root/.cache/pip/http/a/b/0123.body": zipped(PACKAGE)},
    "a source archive": {"tmp/shop-1.tar.gz": as_tar(under("shop-1", TODAY), mode="w:gz")},
    "logins": {"root/.ssh/id_ed25519": "made-up", "home/node/.npmrc": "made-up"},
}


@pytest.mark.parametrize("copy", COPIES)
def test_copy_is_taken_out_and_nothing_else(repo, copy):
    assert scrubbed(repo.with_task(), COPIES[copy]) == {}


def test_clone_without_a_work_tree_is_taken_out(repo):
    repo.with_task().git("gc", "--quiet")
    files = {
        str(file.relative_to(repo.path)): file.read_bytes() for file in repo.path.glob(".git/**/*") if file.is_file()
    }
    assert scrubbed(repo, under("var/mirror", files)) == {}


def test_changes_that_are_not_committed_are_known_too(repo):
    repo.with_task().write({"shop/cart.py": shop.MENDED + "# newer\n"})
    assert scrubbed(repo, {"app/shop/cart.py": shop.MENDED + "# newer\n"}) == {}


def test_dependencies_inside_a_checkout_stay_but_for_the_projects_own_package(repo):
    site = "app/.venv/lib/python3.11/site-packages"
    kept = {"app/.venv/pyvenv.cfg": "home = /usr", f"{site}/dependency.py": "x = 1", "app/node_modules/a/index.js": "1"}
    description = {f"{site}/shop-1.dist-info/METADATA": "Name: shop\n\nChanges: the total multiplies"}
    left = scrubbed(repo.with_task(), under("app", TODAY) | under(site, PACKAGE) | kept | description)
    assert left == kept | dict.fromkeys(description, "Name: shop\n")


def test_file_that_the_project_borrowed_stays_in_its_library(repo):
    repo.with_task({"shop/textwrap.py": "borrowed = True\n"})
    library = {f"usr/lib/python3.11/{name}.py": f"{name} = True\n" for name in ("os", "re", "abc")}
    library["usr/lib/python3.11/textwrap.py"] = "borrowed = True\n"
    assert scrubbed(repo, library) == library


def test_hard_link_to_a_file_that_goes_keeps_its_content(repo):
    files = under("app", TODAY | {"data.bin": "shared"})
    assert scrubbed(repo.with_task(), files, {"opt/tool/data.bin": "app/data.bin"}) == {"opt/tool/data.bin": "shared"}


def test_images_user_gets_the_ids_of_ours():
    image = io.BytesIO(as_tar(OTHERS | {"home/node/.profile": ""}))
    members = rootfs.given_to(members_of(image), Account.of("node", OTHERS["etc/passwd"]), 1000, 1000)
    files = {member.name: (member.uid, content.read()) for member, content in members}
    assert files["home/node/.profile"][0] == 1000
    assert files["usr/bin/python3"][0] == 0
    assert files["etc/passwd"][1].startswith(b"node:x:1000:1000::/home/node:")


CORE = {"package.json": '{"name": "@acme/core", "private": true}', "src/cart.js": "exports.fixed = 1\n"}
HEADERS = {f"shop/part{number}.hpp": f"int part{number};\n" for number in range(3)}
ONE_FILE = {"tiny/__init__.py": shop.MENDED + "# All of it.\n"}


@pytest.mark.parametrize(
    ("committed", "image"),
    [
        (under("src", ONE_FILE), under("app/src", ONE_FILE) | {"root/.cache/pip/w": zipped(ONE_FILE)}),
        (under("packages/core", CORE), under("opt/node_modules/@acme/core", CORE)),
        (under("src", HEADERS), under("usr/local/include", HEADERS)),
        ({".gitignore": "out/\n.next\n"}, under("home/app", TODAY | {"out/cart.js": "built", ".next/a.map": "built"})),
        ({}, under("root", dict.fromkeys([".config/pip/pip.conf", ".gitconfig", ".gem/credentials"], "made-up"))),
    ],
    ids=["all-in-init", "private-workspace", "headers", "built-in-a-home-folder", "logins"],
)
def test_less_obvious_copies_and_logins_are_taken_out(repo, committed, image):
    repo.with_task(committed)
    assert scrubbed(repo, image) == {}


def test_script_whose_first_line_pip_rewrote_is_taken_out(repo):
    repo.with_task({"bin/shop-sync": "#!/usr/bin/env python\nsync()\n"})
    installed = under(SITE, PACKAGE | {"shop-1.dist-info/RECORD": ""})
    assert scrubbed(repo, installed | {"usr/local/bin/shop-sync": "#!/usr/local/bin/python\nsync()\n"}) == {}


MESSAGES = [f"the cart has no {word} to count" for word in "pears plums figs dates limes nuts".split()]
C_SOURCE = {"cart.c": "".join(f'printf("%d: {message}\\n", 1);\n' for message in MESSAGES)}


def program(*texts):
    return b"\x7fELF\0" + "".join(texts).encode()


JAVA = {"core/src/main/java/com/acme/Cart.java": "class Cart {}\n"}
JAR = zipped({"com/acme/Cart.class": "compiled"})
PRIVATE = '{"name": "@acme/core", "private": true}'
BUILDS = {
    "loose classes": (JAVA, under("app/BOOT-INF/classes/com/acme", {"Cart.class": "a", "CartKt$1.class": "b"})),
    "a jar in a jar": (JAVA, {"app/all.jar": zipped({"BOOT-INF/lib/core-1.jar": JAR})}),
    "a jar in a tar": (JAVA, {"app/dist.tar": as_tar({"lib/core.jar": JAR})}),
    "a zipapp": ({}, {"usr/local/bin/x": b"#!/usr/bin/python3\n" + zipped(PACKAGE)}),
    "a private package without its source": (
        {"packages/core/package.json": PRIVATE},
        under("app/node_modules/.pnpm/a/node_modules/@acme/core", {"package.json": PRIVATE, "dist/i.js": "i()"}),
    ),
    "native code of a Python package": (
        {},
        under(SITE, {"shop-1.dist-info/RECORD": "_native.abi3.so,sha256=a,1\n", "_native.abi3.so": program()}),
    ),
    "a stripped program under another name": (C_SOURCE, {"usr/local/bin/x": program(*MESSAGES[:3])}),
    "a message far into a large library": (C_SOURCE, {"usr/lib/x.so": program("\0" * 99_990, *MESSAGES[:3])}),
    "a bundle, with its other forms": (
        C_SOURCE,
        {"opt/www/a.js": ";".join(MESSAGES), "opt/www/a.js.map": "{}", "opt/www/a.js.br": "packed"},
    ),
    "a bundle in chunks": (
        C_SOURCE,
        {f"opt/www/{number % 2}/{number}.js": text for number, text in enumerate(MESSAGES)}
        | {"opt/www/2/a.js": "no message", "opt/www/2/a.d.ts": "types"},
    ),
    "a Go program, with its cache": (
        {"go.mod": "module example.invalid/shop\n"},
        {"go/bin/x": program("mod\texample.invalid/shop\t(devel)"), "root/.cache/go-build/00/a-d": "compiled"},
    ),
    "a library without messages": (
        {"cart.c": "".join(f"int *shop_count_{number}(void)\n{{}}\n" for number in range(4))},
        {"usr/local/lib/x.so": program("shop_count_0\0shop_count_1\0shop_count_2")},
    ),
    "a script without its suffix": ({}, {"usr/local/bin/x": shop.MENDED}),
    "a crate's program": ({"Cargo.toml": '[[bin]]\nname = "till"\n'}, {"root/.cargo/bin/till": program()}),
    "what a Makefile makes": ({"Makefile": "till: cart.o\n"}, {"usr/bin/till": program()}),
    "a library of CMake's": ({"CMakeLists.txt": "add_library(till a.c)"}, {"usr/local/lib/libtill.so.1": program()}),
    "a release in an archive": ({}, {"opt/shop-1.2-linux.tar.gz": as_tar({"x": program()}, mode="w:gz")}),
    "a program that was built in a checkout": (
        {},
        under("app", TODAY | {"out/x": program("with symbols"), "out/y.js": "y()"})
        | {"usr/local/bin/x": program(), "opt/z.js": "y()"},
    ),
}


@pytest.mark.parametrize("build", BUILDS)
def test_build_that_was_installed_outside_a_checkout_is_taken_out(repo, build):
    committed, image = BUILDS[build]
    assert scrubbed(repo.with_task(committed), image) == {}


def test_build_leaves_no_hard_link(repo):
    image = {"tmp/x": program(*MESSAGES)}
    assert scrubbed(repo.with_task(C_SOURCE), image, {"usr/local/bin/y": "tmp/x"}) == {}


def test_programs_of_others_stay(repo):
    repo.with_task(C_SOURCE | {"Makefile": "sync: cart.o\ntrue: cart.o\n"})
    image = {
        "usr/local/bin/protoc": program(*MESSAGES[:2]),
        "usr/local/bin/node": program(*MESSAGES),
        "usr/bin/sync": program(*MESSAGES),
        "var/lib/dpkg/info/coreutils.list": "/bin/sync\n",
        "bin/true": program(),
        "lib/apk/db/installed": "P:busybox\nF:bin\nR:true\n",
    }
    assert scrubbed(repo, image).keys() == image.keys()


def test_common_names_and_standard_messages_take_nothing_out(repo):
    phrases = [status.phrase for status in HTTPStatus]
    committed = {
        "shop/status.py": "\n".join(map(repr, phrases)),
        "packages/worker/package.json": '{"name": "@acme/worker"}',
        "Cargo.toml": 'bin = 3\n[package]\nname = "redis"\n',
        "Makefile": "vet: main.go\n",
        "CMakeLists.txt": "add_library(GTest::gtest UNKNOWN IMPORTED)\nadd_library(crypto a.c)\n",
    }
    names = [
        "usr/local/bin/redis-server",
        "usr/local/bin/vet",
        "usr/local/lib/libgtest.a",
        "opt/conda/lib/libcrypto.so",
    ]
    image = dict.fromkeys(names, program(*phrases)) | {"opt/tool/worker.js": "work()"}
    assert scrubbed(repo.with_task(committed), image).keys() == image.keys()


def test_system_package_of_the_project_itself_is_taken_out(repo):
    image = {"usr/bin/x": program(*MESSAGES), "var/lib/dpkg/info/shop.list": "/usr/bin/x\n"}
    assert list(scrubbed(repo.with_task(C_SOURCE), image)) == ["var/lib/dpkg/info/shop.list"]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("etc/profile.d/ci.sh", "export PATH=/opt/bin\nexport DEPLOY_TOKEN='{}'\n"),
        ("etc/apt/auth.conf.d/acme.conf", "machine apt.example.invalid login ci password {}\n"),
        ("etc/apt/sources.list", "deb https://ci:{}@apt.example.invalid stable main\n"),
        ("opt/service/account.json", '{{"key": "-----BEGIN PRIVATE KEY-----\\n{}-----END PRIVATE KEY-----"}}'),
        ("srv/.env", "DEBUG=1\nAPI_KEY={}\n"),
        ("run/secrets/deploy", "{}\n"),
        ("usr/share/maven/conf/settings.xml", "<password>{}</password>"),
        ("home/test/service/config.py", "STRIPE_KEY = '{}'\n"),
        ("etc/curlrc", "header = 'Authorization: Bearer {}'\n"),
    ],
)
def test_secret_is_blanked_and_the_rest_of_its_file_stays(repo, path, text):
    assert scrubbed(repo.with_task(), {path: text.format("made-up-4711")}) == {path: text.format("x" * 12)}


def test_password_that_the_project_has_committed_is_no_secret(repo):
    repo.with_task({"ci/database.env": "PASSWORD=made-up-4711\n"})
    image = {"etc/database.conf": "password = made-up-4711\n", "etc/nsswitch.conf": "passwd: files systemd\n"}
    assert scrubbed(repo, image) == image
    assert BakedSecrets(Git(repo.path), Inventory()).in_variables({"DB_PASSWORD": "made-up-4711"}) == []


def test_variables_with_secrets_are_told_from_those_that_only_look_so(repo):
    secret = {"NPM_TOKEN": "made-up-0815", "DB_PASSWORD": "MadeUpWithoutDigit", "OPTS": "-Drepo.password=made-up-0815"}
    secret |= {"API_KEY": "madeUpLettersOnly", "ADMIN_PASSWORD": "short7", "PGPASSWORD": "short8"}
    public = {
        "KEYCLOAK_HOME": "/opt/keycloak1",
        "PASSENGER_APP_ENV": "development",
        "CARGO_BUILD_TARGET": "x86_64-unknown-linux-musl",
        "SSH_KEY": "/run/keys/id_ed25519",
    }
    assert BakedSecrets(Git(repo.with_task().path), Inventory()).in_variables(secret | public) == list(secret)


def test_settings_that_only_look_like_secrets_stay(repo):
    image = {
        "usr/local/bin/tool": "auth = base64.b64encode(x)\ntoken = base64.b64encode(x)\n",
        "etc/nginx/site.conf": "fastcgi_pass php8-fpm:9000;\n",
        "srv/lock.json": '{"next-auth": "5.0.0-beta.4", "js-token": "1.2.3-beta.4"}',
        "etc/profile.d/npm.sh": "export npm_config_build_from_source=true\n",
        "opt/model/tokenizer_config.json": '{"lower":true}',
        "etc/empty.pem": "-----BEGIN PRIVATE KEY-----\n\n-----END PRIVATE KEY-----\n",
    }
    assert scrubbed(repo.with_task(), image) == image

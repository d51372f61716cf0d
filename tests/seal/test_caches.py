"""Caches stay warm, and nothing that a patch writes to one reaches anyone else."""

import pytest

from support.presets import write

POM = {"pom.xml": "<project><groupId>acme</groupId><artifactId>shop</artifactId></project>"}
JAR = ".m2/repository/org/lib/1/lib-1.jar"


def test_users_cache_is_read_and_what_a_patch_writes_stays_with_it(place, home):
    origin = ".m2/repository/org/lib/1/_remote.repositories"
    write(home, {JAR: "sound", origin: "central"})
    allowed = [f"grep sound ~/{JAR}", f"echo more >> ~/{origin}", "touch ~/.m2/repository/org/lib/1/new.jar"]
    allowed.append(f"rm ~/{JAR} && echo spoilt > ~/{JAR}")
    assert place(POM).succeeds([f"echo spoilt > ~/{JAR}", f"echo spoilt > {home}/{JAR}", *allowed]) == allowed
    assert (home / JAR).read_text() == "sound"
    assert (home / origin).read_text() == "central"
    later = [f"grep sound ~/{JAR}", f"grep more ~/{origin}", "ls ~/.m2/repository/org/lib/1/new.jar"]
    assert place(POM).succeeds(later) == later[:1]


def test_what_the_projects_own_commit_downloads_is_kept_for_later_but_not_in_the_users_cache(place, home):
    download = f"mkdir -p $(dirname ~/{JAR}) && echo sound > ~/{JAR}"
    assert place(POM, is_trusted=True).sh(download).ok
    assert place(POM).sh(f"cat ~/{JAR}").output == "sound\n"
    assert not (home / ".m2").exists()
    assert place(POM, is_trusted=True).sh(f"rm ~/{JAR}; echo spoilt > ~/{JAR}", "preset").ok
    assert place(POM).sh(f"cat ~/{JAR}").output == "sound\n"


def test_cache_that_may_hold_built_code_is_never_shown_to_an_agent(place):
    module = {"go.mod": "module example.invalid/shop\n"}
    built = place(module, is_trusted=True).sh("echo the-fix > $GOCACHE/object-d")
    assert built.ok
    in_tests = place(module).sh("cat $GOCACHE/object-d; readlink $GOCACHE/object-d")
    text, stored = in_tests.output.split()
    assert text == "the-fix"
    assert (
        place(module).succeeds([f"cat {stored}", "cat ../../caches/*/object-d", "touch $GOMODCACHE/a"], "preset") == []
    )


@pytest.mark.parametrize(
    ("files", "release"),
    [
        (POM, ".m2/repository/acme/shop/2/shop-2.jar"),
        ({"Cargo.toml": '[package]\nname = "shop"'}, ".cargo/registry/src/index/shop-2.0.0/lib.rs"),
        ({"settings.gradle": "rootProject.name = 'shop'"}, ".gradle/caches/modules-2/files-2.1/acme/shop/2/a/shop.jar"),
    ],
)
def test_release_of_the_project_in_a_cache_is_hidden(place, home, files, release):
    other = release.replace("shop", "other")
    write(home, {release: "x", other: "x"})
    tries = [f"cat ~/{other}", f"cat ~/{release}", f"cat {home}/{release}"]
    assert place(files).succeeds(tries, "preset") == tries[:1]


def test_index_settings_come_without_their_logins(place, home, monkeypatch):
    settings = {
        ".npmrc": "registry=https://npm.test/\n//npm.test/:_authToken=made-up\n",
        ".config/pip/pip.conf": "[global]\nindex-url = https://me:made-up@pip.test/simple\n",
        ".cargo/config.toml": '[registries.ours]\nindex = "sparse+https://crates.test/"\ntoken = "made-up"\n',
        ".m2/settings.xml": '<settings xmlns="urn:a"><servers><server><password>made-up</password></server></servers>'
        "<mirrors><mirror><url>https://maven.test/</url></mirror></mirrors></settings>",
    }
    write(home, settings)
    monkeypatch.delenv("PIP_INDEX_URL", raising=False)
    monkeypatch.setenv("UV_DEFAULT_INDEX", "https://me:made-up@uv.test/simple")
    seen = place().sh(f"cd; cat {' '.join(settings)}; env", "setup").output
    assert "made-up" not in seen
    assert [name for name in ("npm", "pip", "crates", "maven", "uv") if f"https://{name}.test/" not in seen] == []

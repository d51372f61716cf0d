"""What is generated for macOS. No test runs it."""

from pathlib import Path

from pytest_autogpt.core.hosts import Address
from pytest_autogpt.runtime.ports import ports_in_netstat
from pytest_autogpt.runtime.seal.policy import FileRules, Network, Policy
from pytest_autogpt.runtime.seal.seatbelt import profile


def rules_for(network, **files):
    policy = Policy(
        files=FileRules(**{"hidden": (), "readable": (), "writable": (), **files}), variables={}, network=network
    )
    text = profile(policy, ports_in_use=[5432, 6379])
    assert text.count("(") == text.count(")")
    return text.splitlines()


def test_all_is_denied_but_what_is_listed_and_inner_rules_come_last(tmp_path):
    own = tmp_path / 'tools/repo/o"wn'
    own.mkdir(parents=True)
    rules = rules_for(Network(), writable=[own], hidden=[own.parent], readable=[tmp_path / "tools"])
    assert rules[:2] == ["(version 1)", "(deny default)"]
    assert [rule for rule in rules if rule.startswith(("(allow file", "(deny file")) and "subpath" in rule] == [
        f'(allow file-read-data file-read-xattr file-map-executable (subpath "{tmp_path}/tools"))',
        f'(deny file-read-data file-read-xattr file-write* (subpath "{tmp_path}/tools/repo"))',
        f'(allow file-read-data file-read-xattr file-map-executable (subpath "{tmp_path}/tools/repo/o\\"wn"))',
        f'(allow file-write* (subpath "{tmp_path}/tools/repo/o\\"wn"))',
    ]


def test_folders_above_can_be_passed_through_and_the_keychain_cannot_be_asked():
    rules = rules_for(Network())
    assert "(allow file-read-metadata)" in rules
    assert any("xcrun_db" in rule for rule in rules)
    assert not [rule for rule in rules if "security" in rule.lower()]


def test_users_servers_are_denied_unless_they_are_named():
    rules = rules_for(Network(hosts=(Address.parse("127.0.0.1:5432"),)))
    assert [rule for rule in rules if "network-outbound" in rule] == [
        '(allow network-outbound (remote ip "localhost:*"))',
        '(deny network-outbound (remote ip "localhost:6379"))',
    ]


def test_command_agent_keeps_the_network_and_loses_the_repository(tmp_path):
    rules = rules_for(None, writable=[Path("/")], hidden=[tmp_path])
    assert "(allow default)" in rules
    assert not [rule for rule in rules if "network" in rule]
    assert rules[-1].startswith("(deny file-read-data")


def test_listening_ports_are_read_from_netstat():
    table = "tcp4  0  0  127.0.0.1.5432  *.*  LISTEN\ntcp46  0  0  *.80  *.*  LISTEN\ntcp4  0  0  127.0.0.1.99  127.0.0.1.80  ESTABLISHED\n"
    assert ports_in_netstat(table) == {80, 5432}

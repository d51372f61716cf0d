"""Which servers a sealed command can reach. All are the test's own, on loopback."""

import socket

import pytest

from support.sealed import Listener, connects

REPLY = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"
THROUGH_THE_PROXY = """
    import http.client, os
    proxy = http.client.HTTPConnection(os.environ["HTTP_PROXY"].removeprefix("http://"))
    proxy.request("GET", "http://{}/")
    print(proxy.getresponse().status)
"""


@pytest.mark.parametrize("purpose", ["tests", "setup", "preset"])
def test_other_server_is_refused_and_that_is_recorded(place, mechanism, purpose):
    with Listener() as server:
        here = place(care="watch")
        done = here.sh(connects(server.host), purpose)
        assert not done.ok
        assert done.refused == (server.host,)
        assert done.seal == mechanism
        proxied = here.python(THROUGH_THE_PROXY.format(server.host), purpose)
        assert proxied.output == "403\n"
        assert proxied.refused == (server.host,)
        assert server.connections == 0


def test_each_kind_of_command_has_only_its_own_hosts(place):
    with Listener(reply=REPLY) as for_tests, Listener() as for_agents:
        here = place(care="watch", test_hosts=(f"localhost:{for_tests.port}",), agent_hosts=(for_agents.host,))
        tries = [connects(for_tests.host), connects(for_agents.host)]
        assert here.succeeds(tries) == tries[:1]
        assert here.succeeds(tries, "preset") == tries[1:]
        assert here.succeeds(tries, "agent") == tries[1:]
        assert here.python(THROUGH_THE_PROXY.format(for_tests.host)).output == "200\n"
        assert place().succeeds(tries, "agent") == tries
        assert place(test_hosts=("localhost",)).succeeds(tries) == tries


def test_tests_reach_their_own_servers(place):
    code = """
        import os, socket
        for family, kind, name in [(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
                                   (socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
                                   (socket.AF_UNIX, socket.SOCK_STREAM, os.environ["TMPDIR"] + "/s")]:
            server, client = socket.socket(family, kind), socket.socket(family, kind)
            server.bind(name)
            if kind == socket.SOCK_STREAM:
                server.listen()
                client.connect(server.getsockname())
                client.sendmsg([b"x"])
                print(server.accept()[0].recv(1))
            else:
                client.sendto(b"x", server.getsockname())
                print(server.recv(1))
    """
    done = place().python(code)
    assert done.output.split() == ["b'x'"] * 3
    assert done.refused == ()
    assert not done.may_collide


def test_no_datagram_and_no_fast_open_gets_out(place):
    with socket.socket(type=socket.SOCK_DGRAM) as datagrams, Listener() as server:
        datagrams.bind(("127.0.0.1", 0))
        datagrams.setblocking(False)
        code = f"""
            import contextlib, socket
            there = {datagrams.getsockname()!r}
            for send in (lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", there),
                         lambda: socket.socket(type=socket.SOCK_DGRAM).sendmsg([b"x"], [], 0, there),
                         lambda: socket.socket().sendto(b"x", socket.MSG_FASTOPEN, ("127.0.0.1", {server.port}))):
                with contextlib.suppress(OSError):
                    send()
        """
        assert place().python(code).ok
        with pytest.raises(BlockingIOError):
            datagrams.recv(1)
        assert server.connections == 0


def test_fixed_port_is_the_commands_own_or_is_known_to_collide(place, mechanism):
    with Listener() as server:
        done = place().python(f"import socket; socket.create_server(('127.0.0.1', {server.port}))")
    assert done.ok == (mechanism in ("bubblewrap", "Podman"))
    assert done.may_collide != done.ok


def test_tests_are_told_of_no_proxy_that_they_have_no_use_for(place):
    assert "proxy" not in place(test_hosts=("localhost:5432",)).sh("env").output.lower()
    assert "HTTPS_PROXY" in place(test_hosts=("*.shop.invalid",)).sh("env").output

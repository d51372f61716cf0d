"""The proxy, in this process. Names are never looked up: each leads to a server of the test's own."""

import contextlib
import socket
import ssl
import threading

import h11
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_autogpt.core.hosts import Address
from pytest_autogpt.runtime.seal import proxy
from pytest_autogpt.runtime.seal.policy import Network
from pytest_autogpt.runtime.seal.routes import Routes

from support.sealed import Listener

ALLOWED = ("api.good.test:443", "api.good.test:80", "*.wild.test")
SEEDED = settings(derandomize=True, max_examples=300, deadline=None, database=None)


class Recording(Routes):
    """Connects to nothing. It keeps where it was asked to connect, and what was sent there."""

    def __init__(self, upstream=None):
        network = Network(hosts=tuple(map(Address.parse, ALLOWED)), upstream=upstream or {})
        super().__init__(network, network.allows, contextlib.closing)
        self.places = []
        self.sent = b""

    def direct(self, address):
        return self._connected(*address)

    @contextlib.contextmanager
    def _connected(self, name, port):
        self.places.append((name, port))
        ours, theirs = socket.socketpair()
        with ours, theirs:
            if name == "corporate.test":
                theirs.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            theirs.shutdown(socket.SHUT_WR)
            try:
                yield ours
            finally:
                ours.shutdown(socket.SHUT_WR)
                self.sent += theirs.makefile("rb").read()


def exchange(data, routes):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(data)
        ours.shutdown(socket.SHUT_WR)
        proxy.serve(theirs, routes)
        theirs.shutdown(socket.SHUT_WR)
        return ours.makefile("rb").read()


def hello(name):
    outgoing = ssl.MemoryBIO()
    client = ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=name)
    with pytest.raises(ssl.SSLWantReadError):
        client.do_handshake()
    return outgoing.read()


def connect(target):
    return f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n".encode()


GOOD_HELLO = hello("api.good.test")
BAD_HELLO = hello("forge.test")


@pytest.mark.parametrize(
    "target",
    [
        "forge.test:443",
        "api.good.test:22",
        "api.good.test.forge.test:443",
        "xapi.good.test:443",
        "wild.test:443",
        "awild.test:443",
    ],
)
def test_host_that_is_not_listed_is_refused_by_name(target):
    routes = Recording()
    answer = exchange(connect(target), routes)
    assert answer.startswith(b"HTTP/1.1 403")
    assert target.encode() in answer
    assert routes.places == []


def test_tls_is_passed_on_only_for_the_name_that_was_allowed():
    routes = Recording()
    exchange(connect("API.good.test.:443") + GOOD_HELLO + b"more", routes)
    assert routes.sent == GOOD_HELLO + b"more"
    routes = Recording()
    exchange(connect("api.good.test:443") + BAD_HELLO, routes)
    assert routes.sent == b""


@pytest.mark.parametrize("opening", [b"POST http://api.good.test/a?b", connect("api.good.test:80") + b"POST /a?b"])
def test_plain_connection_carries_one_request_for_the_allowed_host(opening):
    routes = Recording()
    second = b"GET http://forge.test/ HTTP/1.1\r\nHost: forge.test\r\n\r\n"
    exchange(opening + b" HTTP/1.1\r\nHost: forge.test\r\nContent-Length: 2\r\n\r\nhi" + second, routes)
    assert (
        routes.sent == b"POST /a?b HTTP/1.1\r\nHost: api.good.test\r\nConnection: close\r\nContent-Length: 2\r\n\r\nhi"
    )


def test_users_own_proxy_is_used_with_its_login_but_not_for_what_goes_around_it():
    upstream = {"https": "http://me:made%2Dup@corporate.test:3128", "http": "corporate.test:3128", "no": ".wild.test"}
    routes = Recording(upstream)
    exchange(connect("api.good.test:443") + GOOD_HELLO, routes)
    head = b"CONNECT api.good.test:443 HTTP/1.1\r\nHost: api.good.test:443\r\nProxy-Authorization: Basic bWU6bWFkZS11cA==\r\n\r\n"
    assert routes.sent == head + GOOD_HELLO
    exchange(b"GET http://api.good.test/a HTTP/1.1\r\nHost: x\r\n\r\n", routes)
    assert b"GET http://api.good.test:80/a HTTP/1.1\r\nHost: api.good.test\r\n" in routes.sent
    exchange(connect("a.wild.test:443"), routes)
    assert routes.places == [("corporate.test", 3128), ("corporate.test", 3128), ("a.wild.test", 443)]


@pytest.mark.parametrize(("pattern", "status"), [("*.wild.test", b"502"), ("a.wild.test", b"200")])
def test_name_under_a_wildcard_cannot_lead_to_this_machine(monkeypatch, pattern, status):
    real = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda name, *rest, **more: real("127.0.0.1", *rest, **more))
    network = Network(hosts=(Address.parse(pattern),))
    with Listener() as server:
        answer = exchange(connect(f"a.wild.test:{server.port}"), Routes(network, network.allows, contextlib.closing))
    assert answer.split()[1] == status


def test_wildcard_never_allows_a_link_local_address():
    assert not Network(hosts=(Address.parse("*"),)).allows(Address("fe80::1", 80))


PIECES = [
    *(b"CONNECT ", b"GET ", b"POST ", b"http://", b"https://", b"api.good.test", b"a.wild.test", b"forge.test", b"*"),
    *(
        b":443",
        b":80",
        b":0",
        b"@",
        b"/",
        b"//",
        b"\\",
        b"#",
        b"?",
        b".",
        b"%2e",
        b"[",
        b"]",
        b"\0",
        b"\xff",
        b" ",
        b"\n",
    ),
    *(b" HTTP/1.1\r\n", b"Host: forge.test\r\n", b"Content-Length: 5\r\n", b"Transfer-Encoding: chunked\r\n", b"\r\n"),
    *(b"0\r\n\r\n", b"GET / HTTP/1.1\r\nHost: forge.test\r\n\r\n"),
]
NOISE = st.lists(st.sampled_from(PIECES) | st.binary(max_size=4), max_size=6).map(b"".join)


@st.composite
def requests(draw):
    """A sound request, in which any part may be replaced or followed by noise."""
    parts = draw(
        st.sampled_from(
            [
                [b"POST ", b"http://", b"api.good.test", b"/", b" HTTP/1.1\r\n", b"Host: forge.test\r\n", b"\r\n"],
                [connect("api.good.test:80"), b"GET ", b"/", b" HTTP/1.1\r\n", b"Host: forge.test\r\n", b"\r\n"],
                [b"CONNECT ", b"a.wild.test", b":443", b" HTTP/1.1\r\n", b"Host: x\r\n", b"\r\n", BAD_HELLO],
            ]
        )
    )
    parts = list(parts)
    for place in draw(st.lists(st.integers(0, len(parts) - 1), max_size=2)):
        parts[place] = draw(st.sampled_from([b"", parts[place]])) + draw(NOISE)
    return b"".join(parts)


@SEEDED
@given(requests())
def test_whatever_is_sent_only_an_allowed_host_is_reached_and_asked_for(data):
    routes = Recording()
    exchange(data, routes)
    assert len(routes.places) <= 1
    for name, port in routes.places:
        assert (name, port) in [("api.good.test", 80), ("api.good.test", 443)] or name.endswith(".wild.test")
    if routes.sent:
        server = h11.Connection(h11.SERVER)
        server.receive_data(routes.sent)
        request = server.next_event()
        assert dict(request.headers)[b"host"].partition(b":")[0].decode() == routes.places[0][0]
        assert request.target.startswith(b"/")
        while isinstance(server.next_event(), h11.Data):
            pass
        assert server.trailing_data[0] == b""


@SEEDED
@given(st.lists(st.tuples(st.integers(0, len(BAD_HELLO) - 1), st.integers(0, 255)), max_size=3))
def test_damaged_hello_for_another_host_is_passed_on_only_if_it_no_longer_names_one(damage):
    data = bytearray(BAD_HELLO)
    for place, byte in damage:
        data[place] = byte
    routes = Recording()
    exchange(connect("api.good.test:443") + data, routes)
    name = BAD_HELLO.index(b"forge.test")
    # The extension's type and lengths are the nine bytes before the name.
    assert routes.sent == b"" or data[name - 9 : name] != BAD_HELLO[name - 9 : name]


def test_hello_may_come_in_pieces():
    routes = Recording()
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, theirs:
        serving = threading.Thread(target=proxy.serve, args=[theirs, routes])
        serving.start()
        for piece in (connect("api.good.test:443"), GOOD_HELLO[:3], GOOD_HELLO[3:60], GOOD_HELLO[60:]):
            ours.sendall(piece)
        ours.shutdown(socket.SHUT_WR)
        serving.join()
    assert routes.sent == GOOD_HELLO

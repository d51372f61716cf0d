"""The filtering proxy. It reads a request's head, or the name in a TLS hello, and passes the rest on unread.

One server often answers for many names. So TLS must ask for the name that was allowed, and a plain connection carries
one request, whose Host header is ours.
"""

import contextlib
import socket
import ssl
from collections.abc import Sequence
from urllib.parse import urlsplit

import h11

from pytest_autogpt.core.hosts import Address
from pytest_autogpt.runtime.seal.routes import CHUNK, Routes, answering, login_for, relay

_TLS_HANDSHAKE = b"\x16"
_LONGEST_HELLO = 1 << 16
_FOR_ONE_HOP = {b"host", b"connection", b"keep-alive", b"upgrade", b"proxy-connection", b"proxy-authorization"}


def serve(client: socket.socket, routes: Routes) -> None:
    """Serve one connection of a sealed command."""
    parser = h11.Connection(h11.SERVER)
    try:
        request = _read_request(client, parser)
        address = _address_in(request)
        if not routes.admits(address):
            _answer(client, "403 Forbidden", f"The seal of pytest-autogpt refused {address}.")
        elif request.method == b"CONNECT":
            _serve_tunnel(client, parser.trailing_data[0], address, routes)
        else:
            _serve_plain(client, parser, request, address, routes)
    except (h11.ProtocolError, ValueError):
        _answer(client, "400 Bad Request", "This is no request that the seal's proxy can pass on.")
    except OSError as error:
        _answer(client, "502 Bad Gateway", f"The connection failed: {error}")


def _read_request(client: socket.socket, parser: h11.Connection) -> h11.Request:
    event = _next_event(client, parser)
    if not isinstance(event, h11.Request):
        raise ValueError("no request")
    return event


def _next_event(client: socket.socket, parser: h11.Connection) -> object:
    while (event := parser.next_event()) is h11.NEED_DATA:
        parser.receive_data(client.recv(CHUNK))
    return event


def _address_in(request: h11.Request) -> Address:
    target = request.target.decode("ascii")
    if request.method == b"CONNECT":
        address = Address.parse(target)
    else:
        url = urlsplit(target)
        if url.scheme != "http":
            raise ValueError("not an address of plain HTTP")
        address = Address.parse(url.netloc)
        address = Address(address.name, address.port or 80)
    if address.is_wildcard or not address.port:
        raise ValueError("not one host")
    return address


def _serve_plain(
    client: socket.socket, parser: h11.Connection, request: h11.Request, address: Address, routes: Routes
) -> None:
    path = urlsplit(request.target.decode("ascii"))._replace(scheme="", netloc="", fragment="").geturl()
    path = "/" + path.removeprefix("/")
    upstream = routes.upstream(address, "http")
    if upstream is None:
        with routes.direct(address) as server:
            _pass_on(client, parser, _rewritten(request, address, path), server)
    else:
        with routes.to_proxy(upstream) as server:
            rewritten = _rewritten(request, address, f"http://{address}{path}", login_for(upstream))
            _pass_on(client, parser, rewritten, server)


def _serve_tunnel(client: socket.socket, early: bytes, address: Address, routes: Routes) -> None:
    with routes.tunnel(address) as server:
        client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
        start = early or client.recv(CHUNK)
        if start.startswith(_TLS_HANDSHAKE):
            name, hello = _read_hello(client, start)
            if name and Address.parse(name).name != address.name:
                # It is recorded as any other host would be, and gets no answer.
                routes.admits(Address(Address.parse(name).name, address.port))
                return
            server.sendall(hello)
            relay(client, server)
            return
        parser = h11.Connection(h11.SERVER)
        parser.receive_data(start)
        request = _read_request(client, parser)
        if not request.target.startswith(b"/") or request.method == b"CONNECT":
            raise ValueError("the request names a host of its own")
        _pass_on(client, parser, _rewritten(request, address, request.target.decode("ascii")), server)


def _read_hello(client: socket.socket, hello: bytes) -> tuple[str | None, bytes]:
    """Return the name that a TLS client asks for, if any, and all that it has sent. OpenSSL does the reading."""
    names: list[str | None] = []
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.sni_callback = lambda connection, name, context: names.append(name)
    incoming = ssl.MemoryBIO()
    connection = context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True)
    data = hello
    while data and len(hello) <= _LONGEST_HELLO:
        incoming.write(data)
        try:
            connection.do_handshake()
        except ssl.SSLWantReadError:
            data = client.recv(CHUNK)
            hello += data
        except ssl.SSLError:
            # With no certificate, even a sound hello ends here.
            break
    if not names:
        raise ValueError("no hello")
    return names[0], hello


def _rewritten(
    request: h11.Request, address: Address, target: str, more: Sequence[tuple[str, str]] = ()
) -> h11.Request:
    left_out = set(_FOR_ONE_HOP)
    if any(name == b"transfer-encoding" for name, _ in request.headers):
        # With two lengths, the server could take a part of the body for another request.
        left_out.add(b"content-length")
    headers = [(name, value) for name, value in request.headers.raw_items() if name.lower() not in left_out]
    ours = [("Host", str(address).removesuffix(":80")), ("Connection", "close"), *more]
    return h11.Request(
        method=request.method,
        target=target,
        headers=[*((name.encode(), value.encode()) for name, value in ours), *headers],
    )


def _pass_on(client: socket.socket, parser: h11.Connection, request: h11.Request, server: socket.socket) -> None:
    writer = h11.Connection(h11.CLIENT)
    server.sendall(writer.send(request) or b"")
    with answering(server, client):
        while isinstance(event := _next_event(client, parser), h11.Data):
            server.sendall(writer.send(event) or b"")
        server.sendall(writer.send(h11.EndOfMessage()) or b"")


def _answer(client: socket.socket, status: str, text: str) -> None:
    body = f"{text}\n".encode()
    head = f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    with contextlib.suppress(OSError):
        client.sendall(head.encode() + body)

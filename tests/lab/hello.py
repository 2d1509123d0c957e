"""TLS ClientHellos: one as OpenSSL writes it, and others put together by hand."""

import contextlib
import ssl
import struct

SERVER_NAME, KEY_SHARE, PADDING, ECH = 0, 51, 21, 0xFE0D


def real(name):
    """What Python's TLS client sends first. A name of None leaves out the SNI."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    outgoing = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=name).do_handshake()
    return outgoing.read()


def vector(data):
    return struct.pack("!H", len(data)) + data


def extension(kind, data):
    return struct.pack("!H", kind) + vector(data)


def server_name(*names):
    return extension(SERVER_NAME, vector(b"".join(b"\0" + vector(name) for name in names)))


def made_of(*extensions, record_size=16384):
    body = b"\x03\x03" + bytes(32) + b"\0" + vector(b"\x13\x01") + b"\x01\0" + vector(b"".join(extensions))
    message = b"\x01" + len(body).to_bytes(3, "big") + body
    pieces = (message[at:at + record_size] for at in range(0, len(message), record_size))
    return b"".join(b"\x16\x03\x01" + vector(piece) for piece in pieces)

"""Both ends of inspected requests, in either version of HTTP, for tests that script each message.

h11 and h2 do the framing, so what the sidecar writes meets parsers that are not its own. Nothing runs in the
background: all connections move while a test waits for something.
"""

import select
import socket
import ssl
import time

import h11
import h2.config
import h2.connection
import h2.events
import h2.settings

from lab.peers import TIMEOUT

ALPN = {"1.1": ["http/1.1"], "2": ["h2"]}


class Loop:
    def __init__(self):
        self.members = []

    def turn(self, seconds):
        if not any([each.advance() for each in self.members]):
            reading = [each.socket for each in self.members if not each.is_closed and not each.is_paused]
            select.select(reading, [], [], seconds)

    def until(self, condition):
        """Waits for a true result, and returns it."""
        deadline = time.monotonic() + TIMEOUT
        while not (result := condition()):
            assert time.monotonic() < deadline, "the condition never came true"
            self.turn(0.002)
        return result

    def run_for(self, seconds=0.15):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)

    def close(self):
        for each in self.members:
            each.socket.close()


class Connection:
    """A socket, with or without TLS. Until it speaks a version of HTTP, it only collects bytes."""

    def __init__(self, loop, sock, on_open=lambda connection: None):
        self.loop, self.socket, self._on_open = loop, sock, on_open
        self.unsent, self.received = bytearray(), bytearray()
        self.is_open = self.is_closed = self.is_paused = False
        self.error = self.framing = None
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        loop.members.append(self)

    def send(self, data):
        self.unsent += data.encode("latin-1") if isinstance(data, str) else data
        return self

    def advance(self):
        """Returns whether a byte has moved."""
        if self.is_closed:
            return False
        try:
            if not self.is_open:
                getattr(self.socket, "do_handshake", int)()
                self.is_open = True
                self._on_open(self)
            return self._write() | (not self.is_paused and self._read())
        except (ssl.SSLWantReadError, ssl.SSLWantWriteError):
            return False
        except OSError as error:
            self.error = error
            self.close()
            return True

    def _write(self):
        try:
            count = self.socket.send(self.unsent[:16384]) if self.unsent else 0
        except (BlockingIOError, ssl.SSLWantWriteError):
            return False
        except OSError:
            count = len(self.unsent)  # there may still be an answer to read
        del self.unsent[:count]
        return count > 0

    def _read(self):
        try:
            data = self.socket.recv(1 << 16)
        except (BlockingIOError, ssl.SSLWantReadError):
            return False
        if self.framing:
            self.framing.receive(data)
        else:
            self.received += data
        if not data:
            self.close()
        return True

    def flush(self):
        self.loop.until(lambda: not self.unsent or self.is_closed)
        return self

    def read_all(self):
        self.loop.until(lambda: self.is_closed)
        return bytes(self.received)

    def close(self):
        self.is_closed = True
        self.socket.close()
        for stream in self.framing.streams.values() if self.framing else ():
            stream.is_broken |= not stream.is_whole


class Stream:
    """One side of one request: it sends its own message, and collects the other side's."""

    def __init__(self, framing, number):
        self.framing, self.number, self.loop = framing, number, framing.connection.loop
        self.fields, self.interims, self.trailers, self.body = None, [], [], bytearray()
        self.is_whole = self.is_broken = False
        self.queued, self.queued_end = bytearray(), None

    def take_head(self, fields):
        self.fields = [(name.decode().lower(), value.decode("latin-1")) for name, value in fields]

    def all(self, name):
        self.loop.until(lambda: self.fields or self.is_broken)
        assert self.fields, "it broke off before its head"
        return [value for key, value in self.fields if key == name]

    def __getitem__(self, name):
        [value] = self.all(name)
        return value

    @property
    def status(self):
        return int(self[":status"])

    @property
    def refusal(self):
        """The status and the reason, which its body must have too."""
        reason = self["proxy-status"].split('"')[1]
        assert reason.encode() in self.read_all()
        return self.status, reason

    def read(self, count):
        self.loop.until(lambda: len(self.body) >= count)
        data = bytes(self.body[:count])
        del self.body[:count]
        return data

    def read_all(self):
        assert not self.breaks(), f"it broke off after {len(self.body)} bytes"
        return bytes(self.body)

    def breaks(self):
        self.loop.until(lambda: self.is_whole or self.is_broken)
        return not self.is_whole

    def respond(self, status=200, fields={}, body=None):
        """With a body, that is the whole response."""
        length = {} if body is None else {"content-length": str(len(body))}
        self.framing.send_response(self, status, [*fields.items(), *length.items()])
        return self if body is None else self.send(body).end()

    def send(self, data):
        self.framing.send_data(self, data)
        return self

    def end(self, trailers={}):
        self.framing.send_end(self, list(trailers.items()))
        return self

    def unsent(self):
        return len(self.queued) + len(self.framing.connection.unsent)

    def cancel(self):
        self.framing.cancel(self)


class Http1:
    def __init__(self, connection, on_request=None):
        self.connection, self.streams, self._on_request = connection, {}, on_request
        self._parser = h11.Connection(h11.SERVER if on_request else h11.CLIENT, max_incomplete_event_size=1 << 18)

    def _send(self, event):
        self.connection.send(self._parser.send(event))

    def _new_stream(self):
        self._stream = self.streams[len(self.streams)] = Stream(self, len(self.streams))
        return self._stream

    def _start_next_if_done(self):
        if self._parser.our_state is self._parser.their_state is h11.DONE:
            self._parser.start_next_cycle()

    def receive(self, data):
        self._parser.receive_data(data)
        try:
            while (event := self._parser.next_event()) not in (h11.NEED_DATA, h11.PAUSED, h11.ConnectionClosed()):
                self._take(event)
        except h11.RemoteProtocolError:
            assert not data, "the sidecar's HTTP/1 is malformed"

    def _take(self, event):
        if isinstance(event, h11.Request):
            hosts = [(b":authority", value) for name, value in event.headers if name == b"host"]
            self._new_stream().take_head([(b":method", event.method), (b":path", event.target), *hosts, *event.headers])
            self._on_request(self._stream)
        elif isinstance(event, h11.InformationalResponse):
            self._stream.interims.append(event.status_code)
        elif isinstance(event, h11.Response):
            self._stream.take_head([(b":status", b"%d" % event.status_code), *event.headers])
        elif isinstance(event, h11.Data):
            self._stream.body += event.data
        else:
            self._stream.trailers = [(name.decode(), value.decode()) for name, value in event.headers]
            self._stream.is_whole = True
            self._start_next_if_done()

    def send_request(self, method, authority, path, fields, has_body):
        chunks = [("transfer-encoding", "chunked")] if has_body and "content-length" not in dict(fields) else []
        self._send(h11.Request(method=method, target=path, headers=[("host", authority), *fields, *chunks]))
        return self._new_stream() if has_body else self._new_stream().end()

    def send_response(self, stream, status, fields):
        self._send((h11.Response if status >= 200 else h11.InformationalResponse)(status_code=status, headers=fields))

    def send_data(self, stream, data):
        self._send(h11.Data(data=data))

    def send_end(self, stream, trailers):
        self._send(h11.EndOfMessage(headers=trailers))
        self._start_next_if_done()

    def cancel(self, stream):
        self.connection.flush().close()


class Http2:
    """It sends whatever it is given, also what HTTP/2 forbids."""

    def __init__(self, connection, on_request=None):
        self.connection, self.streams, self._on_request = connection, {}, on_request
        self.goaway = None
        self.stalled = set()  # the streams that get no more window
        self.session = h2.connection.H2Connection(h2.config.H2Configuration(
            client_side=not on_request, validate_outbound_headers=False, normalize_outbound_headers=False))
        self.session.initiate_connection()
        self.session.update_settings({h2.settings.SettingCodes.MAX_HEADER_LIST_SIZE: 1 << 18})
        self.session.increment_flow_control_window(1 << 30)
        self.flush()

    def flush(self):
        for stream in self.streams.values():
            if (stream.queued or stream.queued_end is not None) and not stream.is_broken:
                self._send_queued(stream)
        self.connection.send(self.session.data_to_send())

    def _send_queued(self, stream):
        if stream.number not in self.session.streams or self.session.streams[stream.number].closed:
            return
        while count := min(len(stream.queued), self.session.local_flow_control_window(stream.number), 16384):
            self.session.send_data(stream.number, bytes(stream.queued[:count]))
            del stream.queued[:count]
        if not stream.queued and stream.queued_end is not None:
            if stream.queued_end:
                self.session.send_headers(stream.number, stream.queued_end, end_stream=True)
            else:
                self.session.end_stream(stream.number)
            stream.queued_end = None

    def receive(self, data):
        for event in self.session.receive_data(data) if self.goaway is None else ():
            self._take(event, self.streams.get(getattr(event, "stream_id", None)))
        self.flush()

    def _take(self, event, stream):
        if isinstance(event, h2.events.RequestReceived):
            stream = self.streams[event.stream_id] = Stream(self, event.stream_id)
            stream.take_head(event.headers)
            stream.raw_fields = event.headers
            self._on_request(stream)
        elif isinstance(event, h2.events.InformationalResponseReceived):
            stream.interims.append(int(event.headers[0][1]))
        elif isinstance(event, h2.events.ResponseReceived):
            stream.take_head(event.headers)
        elif isinstance(event, h2.events.TrailersReceived):
            stream.trailers = [(name.decode(), value.decode()) for name, value in event.headers]
        elif isinstance(event, h2.events.DataReceived):
            stream.body += event.data
            if stream not in self.stalled:
                self.session.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        elif isinstance(event, h2.events.StreamEnded):
            stream.is_whole = True
        elif isinstance(event, h2.events.StreamReset) and stream:
            stream.is_broken = True
        elif isinstance(event, h2.events.ConnectionTerminated):
            self.goaway = event.error_code

    def send_head(self, fields, has_body=False):
        number = self.session.get_next_available_stream_id()
        self.streams[number] = Stream(self, number)
        self.session.send_headers(number, fields, end_stream=not has_body)
        self.flush()
        return self.streams[number]

    def send_request(self, method, authority, path, fields, has_body):
        return self.send_head([(":method", method), (":scheme", "https"), (":authority", authority), (":path", path),
                               *fields], has_body)

    def send_response(self, stream, status, fields):
        self.session.send_headers(stream.number, [(":status", str(status)), *fields])
        self.flush()

    def send_data(self, stream, data):
        stream.queued += data
        self.flush()

    def send_end(self, stream, trailers):
        stream.queued_end = trailers
        self.flush()

    def cancel(self, stream, error=8):
        self.session.reset_stream(stream.number, error)
        self.flush()
        self.connection.flush()


FRAMINGS = {"1.1": Http1, "2": Http2}


class Client:
    """One connection through a sidecar. Without a version, the test writes its bytes."""

    def __init__(self, loop, sidecar, version, host="allowed.test", alpn=None, trusted=None):
        context = ssl.create_default_context(cafile=trusted or sidecar.authority_file)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        context.set_alpn_protocols(alpn or ALPN[version or "1.1"])
        tunnel = sidecar.established(f"{host}:443").socket
        self.host, self.version = host, version
        self.connection = Connection(
            loop, context.wrap_socket(tunnel, server_hostname=host, do_handshake_on_connect=False), self._on_open)
        loop.until(lambda: self.connection.is_open or self.connection.is_closed)

    def _on_open(self, connection):
        self.framing = connection.framing = self.version and FRAMINGS[self.version](connection)

    def begin(self, method, path, fields={}, has_body=True):
        fields = list(fields.items() if isinstance(fields, dict) else fields)
        return self.framing.send_request(method, self.host, path, fields, has_body)

    def request(self, method="GET", path="/", fields={}, body=None):
        if body is None:
            return self.begin(method, path, fields, has_body=False)
        return self.begin(method, path, {**fields, "content-length": str(len(body))}).send(body).end()


class Server:
    """Port 443 of an address. The test takes its requests in the order of their arrival."""

    is_closed = is_paused = False

    def __init__(self, loop, address, authority, version):
        self.loop, self.version, self.connections, self.requests, self._taken = loop, version, [], [], 0
        self.context = authority.new_context()
        self.context.set_alpn_protocols(["h2", "http/1.1"] if version == "2" else ALPN["1.1"])
        self.socket = socket.create_server((address, 443), backlog=512)
        self.socket.setblocking(False)
        loop.members.append(self)

    def advance(self):
        try:
            sock = self.context.wrap_socket(self.socket.accept()[0], server_side=True, do_handshake_on_connect=False)
        except OSError:
            return False
        self.connections.append(Connection(self.loop, sock, self._on_open))
        return True

    def _on_open(self, connection):
        framing = Http2 if connection.socket.selected_alpn_protocol() == "h2" else Http1
        connection.was_resumed = connection.socket.session_reused
        connection.framing = self.version and framing(connection, self.requests.append)

    def take(self):
        self._taken += 1
        return self.loop.until(lambda: self.requests[self._taken - 1:])[0]

    def got_nothing_more(self):
        self.loop.run_for(0.05)
        return len(self.requests) == self._taken

    def serve(self, asked, body=b"fine"):
        """Answers the next request, sees that the client gets that, and returns the request."""
        request = self.take()
        request.read_all()
        request.respond(body=body)
        assert (asked.status, asked.read_all()) == (200, body)
        return request

"""switches.py COUNT: simulates COUNT switches of 64 busy ports on loopback, for SNMP v2c. Prints their addresses.

Each has what SONiC has: traffic, errors, PFC and queue drops by priority, neighbours and four lanes of light.
Answers are cached, so that the simulation is cheap beside the poller.
"""

import bisect
import functools
import selectors
import socket
import sys
import time

PORTS, LIFETIME = range(1, 65), 900
INTEGER, TEXT, COUNTER, GAUGE, TICKS, WIDE = 0x02, 0x04, 0x41, 0x42, 0x43, 0x46
GET, RESPONSE, NO_SUCH_INSTANCE, END_OF_MIB = 0xA0, 0xA2, b"\x81\0", b"\x82\0"
# Each answer has its switch's number in place of this.
OWN = b"#####"


def item(tag, body):
    return bytes([tag, len(body)]) + body if len(body) < 128 else bytes([tag, 0x82]) + len(body).to_bytes(2, "big") + body


def items(data):
    while data:
        size = data[1] - 128 if data[1] >= 128 else 0
        end = 2 + size + (int.from_bytes(data[2 : 2 + size], "big") if size else data[1])
        yield data[0], data[2 + size : end]
        data = data[end:]


def encode_oid(arcs):
    body = bytearray([40 * arcs[0] + arcs[1]])
    for arc in arcs[2:]:
        shifts = range((max(arc.bit_length(), 1) - 1) // 7 * 7, -1, -7)
        body += bytes(arc >> shift & 127 | (128 if shift else 0) for shift in shifts)
    return bytes(body)


def decode_oid(body):
    arcs, arc = list(divmod(body[0], 40)), 0
    for byte in body[1:]:
        arc = arc << 7 | byte & 127
        if byte < 128:
            arcs, arc = arcs + [arc], 0
    return tuple(arcs)


def objects():
    """Each one's OID, type, value and rise in a step."""
    yield "1.3.6.1.2.1.1.1.0", TEXT, b"SONiC Software Version: simulated", 0
    yield "1.3.6.1.2.1.1.3.0", TICKS, 10**8, 3000
    yield "1.3.6.1.2.1.1.5.0", TEXT, b"leaf" + OWN, 0
    for port in PORTS:
        for column, tag, value in [(3, INTEGER, 6), (7, INTEGER, 1), (8, INTEGER, 1), (9, TICKS, 900)]:
            yield f"1.3.6.1.2.1.2.2.1.{column}.{port}", tag, value, 0
        for column in 13, 14, 19, 20:
            yield f"1.3.6.1.2.1.2.2.1.{column}.{port}", COUNTER, 0, 0
        for column, tag, value, rise in [(1, TEXT, b"etp%d" % port, 0), (6, WIDE, 10**15, 10**12), (10, WIDE, 10**15, 10**12), (15, GAUGE, 400000, 0)]:
            yield f"1.3.6.1.2.1.31.1.1.1.{column}.{port}", tag, value, rise
        for priority in range(8):
            for column in 2, 3:
                yield f"1.3.6.1.4.1.9.9.813.1.2.1.{column}.{port}.{priority}", WIDE, 0, 50 * (priority == 3)
            yield f"1.3.6.1.4.1.9.9.580.1.5.5.1.4.{port}.2.{priority + 1}.5", WIDE, 0, 0
        yield f"1.0.8802.1.1.2.1.3.7.1.3.{port}", TEXT, b"etp%d" % port, 0
        host = b"gpu" + OWN + b"-%d" % (port % 8)
        for column, tag, value in [(5, TEXT, host), (6, INTEGER, 5), (7, TEXT, b"ens%d" % ((port - 1) // 8)), (8, TEXT, b""), (9, TEXT, host)]:
            yield f"1.0.8802.1.1.2.1.4.1.1.{column}.0.{port}.1", tag, value, 0
        sensors = [(kind, lane) for kind in (b"RX Power", b"TX Power", b"TX Bias") for lane in range(1, 5)]
        for sensor, (kind, lane) in enumerate(sensors, 100 * port):
            yield f"1.3.6.1.2.1.47.1.1.1.1.2.{sensor}", TEXT, b"DOM %s Sensor for etp%d/%d" % (kind, port, lane), 0
            for column, value in enumerate([5, 8, 3, 7000, 1] if b"Bias" in kind else [6, 8, 4, 9000, 1], 1):
                yield f"1.3.6.1.2.1.99.1.1.1.{column}.{sensor}", INTEGER, value, 0


MIB = {tuple(map(int, oid.split("."))): rest for oid, *rest in objects()}
NAMES = sorted(MIB)


def binding(name, step, absent):
    if name not in MIB or absent == END_OF_MIB:
        return item(0x30, item(6, encode_oid(name)) + absent)
    tag, value, rise = MIB[name]
    if tag != TEXT:
        value += rise * step
        value = value.to_bytes(value.bit_length() // 8 + 1, "big")
    return item(0x30, item(6, encode_oid(name)) + item(tag, value))


@functools.lru_cache(10000)
def answer(verb, rows, asked, step):
    names = [decode_oid(next(items(body))[1]) for _, body in items(asked)]
    if verb == GET:
        return b"".join(binding(name, step, NO_SUCH_INSTANCE) for name in names)
    places = [bisect.bisect_right(NAMES, name) + row for row in range(rows) for name in names]
    return b"".join(binding(NAMES[min(at, len(NAMES) - 1)], step, END_OF_MIB if at >= len(NAMES) else None) for at in places)


selector, began = selectors.DefaultSelector(), time.monotonic()
for number in range(int(sys.argv[1])):
    listener = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    listener.bind(("127.0.0.1", 0))
    selector.register(listener, selectors.EVENT_READ, b"%05d" % number)
    print("%s:%d" % listener.getsockname())
sys.stdout.flush()
while time.monotonic() - began < LIFETIME:
    for key, _ in selector.select(1):
        request, sender = key.fileobj.recvfrom(65535)
        version, community, (verb, pdu) = items(next(items(request))[1])
        request_id, _, (_, rows), (_, asked) = items(pdu)
        values = answer(verb, int.from_bytes(rows, "big"), asked, int(time.monotonic() - began) // 15).replace(OWN, key.data)
        pdu = item(*request_id) + 2 * item(INTEGER, b"\0") + item(0x30, values)
        key.fileobj.sendto(item(0x30, item(*version) + item(*community) + item(RESPONSE, pdu)), sender)

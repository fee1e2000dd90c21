"""Writes tapes as docs/internals/formats.md describes them. Times are nanoseconds."""

import collections
import struct

THREAD, PROCESS, WATERMARK, END, SOURCE = 1, 2, 3, 4, 7
SPAN_BEGIN, SPAN_END, COLLECTIVE, CALL_BEGIN, CALL_END, WORK = 10, 11, 14, 17, 19, 20
BLOCK, OUT_OF_MEMORY, CONTEXT, MODULE, JOB_ERROR, OPS = 15, 16, 26, 27, 30, 33
SAMPLE, THREAD_STACK = 44, 45
PRIMES = 2654435761, 2246822519, 3266489917, 668265263, 374761393
RECORDS_PER_CHUNK = 1000


def mix(value, bits, prime):
    value &= 0xFFFFFFFF
    return ((value << bits | value >> 32 - bits) * prime) & 0xFFFFFFFF


def xxh32(data):
    whole, rest = len(data) // 16 * 16, len(data) // 4 * 4
    lanes = [PRIMES[0] + PRIMES[1], PRIMES[1], 0, -PRIMES[0]]
    for words in struct.iter_unpack("<4I", data[:whole]):
        lanes = [mix(a + b * PRIMES[1], 13, PRIMES[0]) for a, b in zip(lanes, words, strict=True)]
    rotated = (mix(lane, bits, 1) for lane, bits in zip(lanes, (1, 7, 12, 18), strict=True))
    total = (sum(rotated) if whole else PRIMES[4]) + len(data)
    for (word,) in struct.iter_unpack("<I", data[whole:rest]):
        total = mix(total + word * PRIMES[2], 17, PRIMES[3])
    for byte in data[rest:]:
        total = mix(total + byte * PRIMES[4], 11, PRIMES[0])
    total &= 0xFFFFFFFF
    for shift, prime in ((15, PRIMES[1]), (13, PRIMES[2]), (16, 1)):
        total = ((total ^ total >> shift) * prime) & 0xFFFFFFFF
    return total


def varint(value):
    digits = bytearray()
    while value >= 0x80:
        digits.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*digits, value])


def zigzag(change):
    return varint(2 * change if change >= 0 else -2 * change - 1)


def chunk(kind, raw):
    """Its zstd frame has one block, which is stored as it is."""
    frame = b"\x28\xb5\x2f\xfd\xa0" + struct.pack("<I", len(raw))
    frame += (len(raw) << 3 | 1).to_bytes(3, "little") + raw
    header = b"\xf5STC" + struct.pack("<4I", kind, len(frame), len(raw), xxh32(frame))
    return header + struct.pack("<I", xxh32(header)) + frame


def encode(records):
    raw, now, last = bytearray(), 0, collections.defaultdict(lambda: [0] * 32)
    for time, kind, fields in records:
        changed = [index for index, field in enumerate(fields) if field != last[kind][index]]
        raw += bytes([kind]) + zigzag(time - now) + varint(sum(1 << index for index in changed))
        raw += b"".join(zigzag(fields[index] - last[kind][index]) for index in changed)
        now, last[kind][: len(fields)] = time, fields
    return bytes(raw)


class Tape:
    """Of one thread. Records may be added in any order, and texts stand for names."""

    def __init__(self):
        self.names, self.records = {"": 0}, []

    def add(self, time, kind, *fields):
        ids = [self.names.setdefault(f, len(self.names)) if type(f) is str else f for f in fields]
        self.records.append((time, kind, ids))

    def save(self, folder):
        names = [(number, text.encode()) for text, number in self.names.items() if number]
        data = b"STEPTAPE" + struct.pack("<II", 1, 0)
        data += chunk(2, b"".join(varint(n) + varint(len(text)) + text for n, text in names))
        records = sorted(self.records, key=lambda record: record[0])
        for first in range(0, len(records), RECORDS_PER_CHUNK):
            some = records[first : first + RECORDS_PER_CHUNK]
            data += chunk(1, encode([(some[0][0], THREAD, [1]), *some]))
        folder.mkdir(parents=True)
        (folder / "000000.segment").write_bytes(data)

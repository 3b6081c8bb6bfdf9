"""Files past the limits of docs/limits.md are refused, with little memory and little CPU time."""

import ctypes
import gzip
import json
import struct
from pathlib import Path

import pytest
from harness import HOOKLINE, ROOT, run

MIB = 1 << 20
XXH3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
PROFILE = json.loads((ROOT / "tests/fuzz/inputs/profile/two-programs").read_text())


def capped(*argv, status=1):
    """Work without bound ends in SIGXCPU, or in "out of memory", and so fails the test."""
    done = run("prlimit", "--as=256000000", "--cpu=10", HOOKLINE, *argv, status=status)
    assert "out of memory" not in done.stderr
    return done.stderr


def numbered(template, count):
    return "".join(template.format(i=i, j=i + 1) for i in range(count))


def begin(body):
    return f"BEGIN {{ {body} }}"


SCRIPTS = {
    "brackets": (begin("(" * 100_000), "nests more than 500"),
    "operators": (begin("1+" * 100_000 + "1"), "nests more than 500"),
    "braces": ("BEGIN " + "{" * 100_000, "nests more than 500"),
    "macro depth": (numbered("#define A{i} A{j}\n", 40_000) + begin("A0"), "nest more than 500"),
    "macro size": (numbered("#define A{i} A{j} A{j}\n", 40) + begin("A0"), "262144 tokens"),
    "macro parameters": ("#define A(" + "a," * 200_000 + "a) " + "b " * 200_000, "at most 127"),
    "tokens": (begin(";" * 300_000), "262144 tokens"),
    "includes": ('#include "a.bt"\n', "over 64 files"),
    "memory": (begin(f'print("{"a" * 30_000}"' + '""' * 200_000 + ")"), "over 96 MiB"),
    "pointers": ("typedef int t0;" + numbered("typedef t{i} *t{j};", 30_000), "4000 parts"),
    "members": ("struct s0 {}" + numbered("struct s{j} {{ struct s{i} a, b; }}", 99), "4000 parts"),
    "variables": (begin(numbered("$v{i} = 1;", 5000)), "at most 4000 variables"),
    "maps": (begin(numbered("@m{i} = 1;", 5000)), "at most 1024 maps"),
    "parts": (begin("$t0 = 1;" + numbered("$t{j} = ($t{i}, $t{i});", 64)), "8000 parts"),
    "value": (begin("$t0 = comm;" + numbered("$t{j} = ($t{i}, $t{i});", 64)), "32000 bytes"),
    "instructions": (begin("unroll(100) {" * 9 + "}" * 9), "too large"),
    "buckets": (begin("@ = lhist(1, 0, 1e18, 1)"), "1000 buckets"),
    "probes": (numbered("i:ms:{j} {{}}", 50_000), "over 4096 probes"),
    "mistakes": (begin("nonsense;" * 100_000), "unknown name 'nonsense'"),
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_script(name):
    text, complaint = SCRIPTS[name]
    Path("a.bt").write_text(text)
    assert complaint in capped("run", "--dry-run", "a.bt")


@pytest.mark.parametrize(
    "command, complaint",
    [
        ("run", "over the limit of 1.00 MiB"),
        ("prog profile -i", "over the limit of 512 MiB"),
        ("report", "not a hookline trace"),
        ("import", "line 1"),
    ],
)
def test_a_terabyte_of_zeros(command, complaint):
    with open("huge", "w") as file:
        file.truncate(1 << 40)
    assert complaint in capped(*command.split(), "huge")


def test_an_endless_script():
    assert "over the limit" in capped("run", "/dev/zero")


def checksum(data):
    return struct.pack("<I", XXH3(data, ctypes.c_size_t(len(data))) & 0xFFFFFFFF)


def column(data, size=None):
    return struct.pack("<II", len(data) if size is None else size, len(data)) + data


def write_trace(cpus=2, events=1, body_bytes=None, payloads_bytes=None, info_bytes=32):
    """A keyframe of one INFO event, by docs/development/format.md. Its sizes may be overstated."""
    info = struct.pack("<QQIIII", 1, 1, 0xFF, 1, cpus, 0) + bytes(8)
    aux = bytes([info_bytes & 127 | 128, info_bytes >> 7 & 127 | 128, info_bytes >> 14])
    body = column(b"\0") * 4 + column(b"") + column(b"\x40\0" + aux + b"\0")
    body += column(info, payloads_bytes)
    header = b"\xc1HLC" + struct.pack("<IIIQQQ", 2, body_bytes or len(body), events, 0, 1, 1)
    header += checksum(body)
    start = b"\x89HLT\r\n\x1a\n\1\0\0\0" + checksum(bytes(8)) + bytes(8)
    Path("a.hlt").write_bytes(start + header + checksum(header) + body)


def test_a_trace_at_the_limit_is_read():
    write_trace(cpus=8192)
    capped("report", "a.hlt", status=0)


@pytest.mark.parametrize(
    "claim, complaint",
    [
        ({"cpus": 8193}, "more than 8192 CPUs"),
        ({"events": 65536}, "damaged"),
        ({"body_bytes": 2**32 - 1}, "damaged"),
        ({"payloads_bytes": 2**32 - 1}, "damaged"),
        ({"info_bytes": MIB + 1}, "damaged"),
    ],
    ids=str,
)
def test_trace(claim, complaint):
    write_trace(**claim)
    assert complaint in capped("report", "a.hlt")


@pytest.mark.parametrize(
    "text",
    [
        "[" * MIB,
        json.dumps({**PROFILE, "stacks": [{**PROFILE["stacks"][0], "kernel": ["f"] * 1025}]}),
        json.dumps({**PROFILE, "lost_samples": 1 << 40}),
    ],
    ids=["nesting", "frames", "count"],
)
def test_saved_profile(text):
    Path("a.prof").write_text(text)
    assert "damaged" in capped("prog", "profile", "-i", "a.prof")


@pytest.mark.parametrize("start", [b"a", b'{"events": [["', b'{"a": "', b'{"a": '])
def test_an_imported_line_of_gigabytes(start):
    filler = b"[" if start.endswith(b" ") else b"a"
    Path("a.gz").write_bytes(
        gzip.compress(start + filler * MIB) + gzip.compress(filler * MIB) * 8192
    )
    assert "line 1" in capped("import", "a.gz")

"""Decodes protobuf with protoc."""

import ast
from collections import defaultdict

from harness import run


def value_of(text):
    if text.startswith('"'):
        return ast.literal_eval("b" + text).decode(errors="surrogateescape")
    return int(text) if text.lstrip("-").isdigit() else text


def decode(path, message, include, proto):
    """Every field is a list of its values. One that the protocol file lacks is a failure."""
    with open(path, "rb") as data:
        done = run("protoc", "-I", include, f"--decode={message}", include / proto, stdin=data)
    assert "invalid UTF-8" not in done.stderr
    stack = [defaultdict(list)]
    for line in map(str.strip, done.stdout.splitlines()):
        assert not line[0].isdigit(), f"unknown field {line}"
        if line == "}":
            stack.pop()
        elif line.endswith(" {"):
            stack.append(defaultdict(list))
            stack[-2][line[:-2]].append(stack[-1])
        else:
            key, _, value = line.partition(": ")
            stack[-1][key].append(value_of(value))
    return stack[0]

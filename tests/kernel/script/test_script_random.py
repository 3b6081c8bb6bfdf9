"""Seeded random scripts: their values agree with C's, and the verifier takes them all."""

import random
import re
from pathlib import Path

import pytest
from harness import GUEST, hookline, run, workload

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
EDGES = [
    0,
    1,
    2,
    7,
    63,
    127,
    128,
    255,
    32768,
    2**31 - 1,
    2**31,
    2**32 - 1,
    2**32,
    2**63 - 1,
]


def seeds(quick, thorough):
    return [
        pytest.param(seed, marks=[pytest.mark.thorough] if seed >= quick else [])
        for seed in range(thorough)
    ]


def promoted(kind, text):
    """C with a 64-bit int, which is what the language has."""
    return f"(({'uint64' if kind == 'uint64' else 'int64'}_t)({kind}_t){text})"


def with_stated_sign(dice, text, c_text):
    """Unlike in C, a difference always has a sign, and a literal that overflows has none."""
    kind = dice.choice(["int64", "uint64"])
    return f"(({kind}){text})", promoted(kind, c_text)


def expression(dice, variables, depth):
    """The same expression for a script and for C."""
    if depth == 0 or dice.random() < 0.1:
        if variables and dice.random() < 0.7:
            index = dice.randrange(len(variables))
            return f"$v{index}", promoted(variables[index], f"v{index}")
        number = dice.choice([*EDGES, dice.getrandbits(63)])
        return str(number), f"{number}L"
    (a, ca), (b, cb) = (expression(dice, variables, depth - 1) for _ in range(2))
    form = dice.choice(["unary", "cast", "choice", "shift", "divide", "compare", "plain", "plain"])
    if form == "unary":
        sign = dice.choice("-~!")
        pair = f"({sign}{a})", f"({'(int64_t)' * (sign == '!')}{sign}{ca})"
        return pair if sign == "!" else with_stated_sign(dice, *pair)
    if form == "cast":
        kind = dice.choice(INTEGERS)
        return f"(({kind}){a})", promoted(kind, ca)
    if form == "choice":
        test, c_test = expression(dice, variables, depth - 1)
        return f"({test} ? {a} : {b})", f"({c_test} ? {ca} : {cb})"
    if form == "compare":
        sign = dice.choice(["<", "<=", ">", ">=", "==", "!=", "&&", "||"])
        return f"({a} {sign} {b})", f"((int64_t)({ca} {sign} {cb}))"
    # C leaves a long shift, and a division by 0 or of the least number by -1, undefined.
    signs, guard = {
        "shift": (["<<", ">>"], "({} & 63)"),
        "divide": ("/%", "({} & ~1 | 2)"),
        "plain": ("+-*&|^", "{}"),
    }[form]
    sign = dice.choice(signs)
    pair = f"({a} {sign} {guard.format(b)})", f"({ca} {sign} {guard.format(cb)})"
    return with_stated_sign(dice, *pair) if sign in ("-", "+", "*", "<<") else pair


@pytest.mark.parametrize("seed", seeds(2, 30))
def test_expressions_agree_with_c(seed):
    dice = random.Random(seed)
    kinds = INTEGERS * 2
    values = [dice.choice([dice.choice(EDGES), dice.getrandbits(64)]) for _ in kinds]
    # Those without variables are folded by the compiler, and the rest computed by the kernel.
    pairs = [expression(dice, kinds if i % 4 else [], dice.randint(1, 4)) for i in range(400)]
    setup = "".join(f"$v{i} = ({kind})@v[{i}];" for i, kind in enumerate(kinds))
    prints = [f'printf("%lx\\n", {text});\n' for text, _ in pairs]
    Path("a.bt").write_text(
        "BEGIN {"
        + "".join(f"@v[{i}] = {value:#x};" for i, value in enumerate(values))
        + "}"
        + "".join(f"BEGIN {{ {setup} {''.join(prints[i:i + 20])} }}" for i in range(0, 400, 20))
        + "BEGIN { exit(); } END { clear(@v); }"
    )
    Path("a.c").write_text(
        "#include <stdint.h>\n#include <stdio.h>\nint main(void) {"
        + "".join(f"{kind}_t v{i} = {values[i]:#x}UL;" for i, kind in enumerate(kinds))
        + "".join(f'printf("%lx\\n", {text});\n' for _, text in pairs)
        + "}"
    )
    run("cc", "-w", "-fwrapv", "a.c")
    ours, theirs = hookline("-q", "a.bt").stdout.split(), run("./a.out").stdout.split()
    assert len(ours) == len(pairs)
    assert [pair[0] for pair, mine, right in zip(pairs, ours, theirs) if mine != right] == []


# Each kind of value, as templates in which {kind} stands for any value of that kind.
LEAVES = {
    "int": "pid tid uid cpu nsecs elapsed rand cgroup ppid 0 1 -5 4096 1e12 $i @n @t[tid]".split(),
    "string": ["comm", '"a"', '"a string of some length"', "$s", "probe", "curtask->comm"],
    "task": ["curtask", "$task"],
    "any": ["kstack", "ustack(3)", "username", "curtask->se.load", 'pton("::1")'],
}
BRANCHES = {
    "int": [
        *(f"({{int}} {sign} {{int}})" for sign in "+ - * & | ^ << >> < >= == && ||".split()),
        *("({int} / (rand | {int}))", "({int} % (cpu + {int}))", "(-({int}))", "(!{int})"),
        *("((int8){int})", "((uint32){int})", "({int} ? {int} : {int})", "(*(int32 *){int})"),
        *("({string} == {string})", "strncmp({string}, {string}, 9)", "bswap({int})"),
        *('strcontains({string}, "ab")', "{task}->pid", "{task}->in_execve", "(++$i)"),
        *("{task}->comm[rand & {int}]", "@k[{int}, {string}]", "@read[{int}]", "(@n++)"),
        *("(if ({int}) { {int} } else { {int} })", "({ {statement} ({int}) })", "({int} ?: {int})"),
        *("((bool){string})", "(n={int}, s={string}).n", "({string}, {int})[1]", "(*&$i)"),
        *("find(@s, {int}, $s)", "find(@read, {int}, $i)", "memcmp({string}, {string}, {int})"),
        *("twice({int})", "counted($i, @n)", "((a={int}, b={string}) == (b={string}, a={int}))"),
        *("has_key(@s, {int})", "({int}, {string}).0", "len(kstack(5))", "(@t[tid]--)"),
    ],
    "string": [
        *("str({int})", "str({int}, (uint16){int})", "str({task}->comm, 5)", "@s[{int}]"),
        *("({int} ? {string} : {string})", "{task}->comm", "({int}, {string}).1"),
        *("({ {statement} ({string}) })", "((string[5]){string})", "({string} ?: {string})"),
    ],
    "task": ["{task}->real_parent", "((struct task_struct *){int})", "({task} + {int})"],
    "any": [
        *("{int}", "{string}", "{task}", "({any}, {any})", "ntop({int})", "ksym({int})"),
        *("usym({int})", "buf({int}, (uint8){int})", 'strftime("%T", {int})', "macaddr({int})"),
    ],
    "statement": [
        *("$i = {int};", "$i += {int};", "$s = {string};", "$task = {task};", "@n = {int};"),
        *("@t[tid] = {int};", "delete(@t[tid]);", "@k[{int}, {string}] |= {int};"),
        *("@s[{int}] = {string};", "delete(@s, {int});", "@read[{int}] = max({int});"),
        *("@h[{string}] = hist({int}, 2);", "@l = lhist({int}, -10, 90, 7);", "@c = count();"),
        *("@stats[{int}] = stats({int});", "@min = min({int});", "@own{id}[{any}] = {any};"),
        *('printf("%d %s %s", {int}, {string}, {string});', "print({any});", "time();"),
        *("print(@h, {int});", "clear(@h);", "zero(@k);", "if ({int}) { return; }"),
        *("if ({int}) { exit(); }", "unroll (2) { {statement} }", "delete(@h[{string}]);"),
        *["if ({int}) { {statement} {statement} } else { {statement} }"] * 5,
    ],
}
LEAVES["statement"] = ["$i++;", "join(curtask);", "$s = path(curtask->fs->pwd);"] + ["@n++;"] * 9
PROBES = {
    "interval:s:{n}": [],
    "profile:s:{n}": ['reg("ip")'],
    "tracepoint:syscalls:sys_enter_{call}": ["args.__syscall_nr"],
    "rawtracepoint:sched_process_{event}": ["arg0"],
    "uprobe:{scripted}:{function}": ["arg0", "arg7"],
    "uretprobe:{scripted}:{function}": ["retval"],
}
GUEST_PROBES = {
    "kprobe:vfs_{operation}": ["arg1"],
    "fexit:vfs_{operation}": ["((int64)retval)", "((uint64)arg1)"],
}
DECLARATIONS = """BEGIN { @n = 0; @t[tid] = 0; @k[0, ""] = 0; @s[0] = ""; @read[0] = max(0);
    @h[""] = hist(0, 2); }
macro twice(x) { $x = x; $x + $x }
macro counted($v, @m) { $v++; ++@m }\n"""


def generate(dice, kind, depth, own):
    if kind == "id":
        return str(dice.getrandbits(40))
    leaves = LEAVES[kind] + (own * 3 if kind == "int" else [])
    is_leaf = depth <= 0 or dice.random() < 0.1
    template = dice.choice(leaves if is_leaf else BRANCHES[kind])
    return re.sub(r"\{(\w+)\}", lambda found: generate(dice, found[1], depth - 1, own), template)


def random_block(dice, probe, own):
    body = "\n".join(generate(dice, "statement", 4, own) for _ in range(dice.randint(1, 6)))
    predicate = generate(dice, "int", 2, own)
    predicate = "" if "$" in predicate else f"/{predicate}/"
    return f'{probe} {predicate} {{ $i = 0; $s = ""; $task = curtask;\n{body} }}\n'


@pytest.mark.everywhere
@pytest.mark.parametrize("seed", seeds(GUEST == "6.1", 4) if GUEST else seeds(3, 60))
def test_the_verifier_takes_what_the_checker_does(seed):
    dice = random.Random(seed)
    text = "config = { max_strlen = 200 }\n" * (GUEST == "5.10") + DECLARATIONS  # for its keys
    for n in range(2 if GUEST else 4):
        names = {
            "n": 100 + n,
            "scripted": workload("scripted"),
            "call": ["sync", "syncfs", "swapon", "swapoff"][n],
            "event": ["exec", "fork", "exit", "free"][n],
            "function": ["add", "many", "say", "place"][n],
            "operation": ["read", "write"][n % 2],
        }
        for probe, own in {**PROBES, **(GUEST_PROBES if GUEST else {})}.items():
            text += random_block(dice, probe.format(**names), own)
    Path("a.bt").write_text(text)
    hookline("--dry-run", "-c", "true", "a.bt")


@pytest.mark.parametrize("seed", seeds(1, 40))
def test_damaged_scripts_get_a_message_of_hooklines_own(seed):
    dice = random.Random(seed)
    Path("scripted").symlink_to(workload("scripted"))
    texts = [case.read_text() for case in sorted(Path(__file__).parent.glob("scripts/*.bt"))]
    texts = [re.sub(r"(?s)/\*.*?\*/|//.*?\n", "", text) for text in texts]
    # Probes that are never attached keep this quick.
    texts = [re.findall(r'"[^"\n]*"|[$@]?\w+|\S|\s+', text) for text in texts if "BEGIN" in text]
    texts = [tokens for tokens in texts if "while" not in tokens]
    for _ in range(100):
        tokens = list(dice.choice(texts))
        for _ in range(dice.randint(1, 2)):
            at = dice.randrange(len(tokens))
            like = [token for token in dice.choice(texts) if len(token) > 1 or token.isalnum()]
            tokens[at] = dice.choice(like if len(tokens[at]) > 1 else dice.choice(texts))
        done = hookline("--dry-run", "-c", "true", "-e", "".join(tokens), status=None)
        assert done.returncode in (0, 1) and "verifier" not in done.stderr, "".join(tokens)


@pytest.mark.guest("5.10")
def test_a_key_too_long_for_the_kernel_is_explained():
    done = hookline("-e", "BEGIN { @[str(0, 1000)] = 1; exit(); }", status=int(GUEST == "5.10"))
    assert ("lower max_strlen" in done.stderr) == (GUEST == "5.10")

"""Imports, and the mistakes that the compiler names. scripts/ has what the language computes."""

from pathlib import Path

import pytest
from harness import hookline

MISTAKES = {
    "macro a() { b() } macro b() { a } BEGIN { a(); }": "the macro a uses itself",
    "macro m() { @x = 1; } BEGIN { m(); }": "the macro m can use @x only as a parameter",
    "macro m() { $x } BEGIN { $x = 1; print(m()); }": "nothing has been assigned to '$x'",
    "macro m($x) { } BEGIN { m(1); }": "m() needs a variable for $x",
    "macro m(x) { } BEGIN { m(1, 2); }": "m() takes 1 argument, not 2",
    "macro m(x) { } macro m($y) { } BEGIN { }": "an earlier macro m already takes",
    "BEGIN { $x = { 1; }; }": "not a block that gives no value",
    "BEGIN { $x = if (pid) { 1 }; }": "an if that gives a value needs an else",
    "BEGIN { $x = (a=1, a=2); }": "this record has two fields 'a'",
    "BEGIN { $x = (a=1); $x = (b=1); }": "$x holds (a=int64), so it cannot be given (b=int64)",
    "BEGIN { if comptime (pid) { } }": "this must be a constant",
    'BEGIN { fail("%s is %d%%", "it", -5); }': "it is -5%",
    'BEGIN { static_assert(sizeof(int) == 8, "too small"); }': "too small",
    "struct s { float f; } BEGIN { print(((struct s *)0).f); }": "BPF has no floating point",
    "#define P(a) a ## +\nBEGIN { P(1); }": "## makes '1+', which is not one token",
    'import "helper.bpf.c"; BEGIN { }': "only .bt and .h files are supported",
    'import "absent.bt"; BEGIN { }': "cannot import absent.bt: No such file",
}


def test_mistakes_are_named():
    said = {text: hookline("-e", text, status=1).stderr for text in MISTAKES}
    assert {text: said[text] for text in MISTAKES if MISTAKES[text] not in said[text]} == {}


def test_a_macro_that_doubles_at_each_step_is_refused():
    steps = "".join(f"macro m{i + 1}(x) {{ m{i}(x) + m{i}(x) }}" for i in range(40))
    text = f"macro m0(x) {{ x }} {steps} BEGIN {{ print(m40(1)); }}"
    assert "the script is too large" in hookline("-e", text, status=1).stderr


@pytest.fixture
def library():
    folder = Path("tools/library")
    folder.mkdir(parents=True, mode=0o755)
    (folder / "pair.h").write_text("struct pair { int a, b; };\n")
    (folder / "size.bt").write_text(
        'import "pair.h"; import "../main.bt";\n'
        'macro size() { sizeof(struct pair) }\nBEGIN { print("imported"); }\n'
    )
    (folder / "notes.txt").write_text("not a script")
    Path("tools/main.bt").write_text(
        'import "library"; import "library/size.bt";\nBEGIN { print(size()); exit(); }\n'
    )
    return folder


def test_each_file_is_imported_once_from_beside_its_importer(library):
    assert hookline("-q", "tools/main.bt").stdout.split() == ["imported", "8"]


@pytest.mark.parametrize("folder", ["tools", "tools/library"])
def test_nothing_is_imported_from_a_folder_that_anyone_can_write(library, folder):
    Path(folder).chmod(0o777)
    assert "anyone may write to its folder" in hookline("tools/main.bt", status=1).stderr


def test_an_import_cannot_change_the_settings(library):
    (library / "settings.bt").write_text("config = { max_map_keys = 1 }\n")
    assert "only the main script" in hookline("tools/main.bt", status=1).stderr


def test_a_map_that_is_only_declared_gets_a_warning():
    text = "let @used = hash(1); let @idle = hash(1); BEGIN { @used[1] = 1; exit(); }"
    warnings = hookline("-e", text).stderr
    assert "@idle is declared but never assigned to" in warnings and "@used" not in warnings

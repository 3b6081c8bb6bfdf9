"""Each way to install hookline, tried in a root of its own, never on this machine."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, HOOKLINE, ROOT, hookline, only, run, wait_until
from roots import BUILD_S, PATH, check_diagnosis, copy_demo, in_root, make

# What a user does first. It prints the report.
FIRST_USE = """
set -e
for compiler in cc gcc clang llc; do ! command -v $compiler || exit 1; done
test ! -e /usr/include/linux
cd /tmp
hookline record -- sleep 0.2
hookline report --json trace.hlt
"""


def furnish_root(binary=None):
    """Gives ./root a static shell, and the libraries that the binary is linked with."""
    for folder in ["bin", "tmp"]:
        Path("root", folder).mkdir(parents=True)
    shutil.copy(shutil.which("busybox"), "root/bin/busybox")
    for name in ["sh", "sleep"]:
        Path("root/bin", name).symlink_to("busybox")
    for library in re.findall(r"(/\S+) \(0x", run("ldd", binary).stdout) if binary else []:
        Path("root" + library).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, "root" + library)


def check_first_use(printed):
    sleeper = only(json.loads(printed)["threads"], comm="sleep")
    assert sleeper["blocked_ns"]["sleep"] >= 190_000_000


def commands():
    names = re.findall(r"^  (\S+(?: \S+)?)  ", hookline("--help").stdout, re.MULTILINE)
    assert {"record", "transport-latency", "prog annotate", "doctor"} < set(names)
    return names


def options_in(text):
    return set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.MULTILINE))


def options_of(command):
    return options_in(hookline(*command.split(), "--help").stdout.split("\nExample:")[0])


def test_installed_it_needs_neither_the_checkout_nor_a_compiler():
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", Path("root").resolve())
    prefix = Path("root/usr/local")
    for path in [
        "include/hookline/mark.h",
        "lib/systemd/system/hookline-serve.service",
        "share/bash-completion/completions/hookline",
        "share/doc/hookline/install.md",
        "share/fish/vendor_completions.d/hookline.fish",
        "share/hookline/alerts.yml",
        "share/man/man1/hookline-prog-list.1",
        "share/zsh/site-functions/_hookline",
    ]:
        assert (prefix / path).stat().st_size, path
    furnish_root(prefix / "bin/hookline")
    check_first_use(in_root(FIRST_USE))


def test_every_command_has_an_example_and_each_parses():
    """The parser stops at --help, so nothing runs. What is not hookline's is left out."""
    for command in commands():
        examples = hookline(*command.split(), "--help").stdout.split("\nExample:\n")[1]
        lines = re.findall(r"hookline ((?:'[^']*'|\"[^\"]*\"|[^|>)#;&\n'\"$])*)", examples)
        assert [line for line in lines if line.startswith(command)], command
        for line in lines:
            words = shlex.split(line)
            words = words[: words.index("--")] if "--" in words else words
            assert "\nExample:\n" in hookline(*words, "--help").stdout, line


def test_there_is_a_man_page_for_each_command():
    hookline("generate", "man", "-o", "a/man1")
    names = ["hookline-" + command.replace(" ", "-") for command in commands()]
    assert sorted(os.listdir("a/man1")) == sorted(name + ".1" for name in [*names, "hookline"])
    overview = Path("a/man1/hookline.1").read_text().replace("\\-", "-")
    assert re.findall(r"^\.BR (\S+)", overview, re.MULTILINE) == names
    assert "-o FOLDER" in hookline("generate", "man", status=2).stderr
    assert "bash, zsh, fish or man" in hookline("generate", "csh", status=2).stderr


@pytest.mark.thorough
def test_man_shows_each_option_and_examples_that_can_be_pasted():
    hookline("generate", "man", "-o", ".")
    for command in commands():
        page = f"./hookline-{command.replace(' ', '-')}.1"
        shown = run("man", "--warnings=w", "-l", page, env={**os.environ, "MANWIDTH": "200"})
        assert not shown.stderr and options_in(shown.stdout) >= options_of(command), command
        for line in hookline(*command.split(), "--help").stdout.split("Example:")[1].splitlines():
            assert line.strip() in shown.stdout


def test_bash_offers_every_option_of_every_command():
    script = 'source <("$0" generate bash); COMP_WORDS=(hookline "$@" -); COMP_CWORD=$(($# + 1));'
    script += ' _hookline hookline - "${@: -1}"; echo "${COMPREPLY[@]}"'
    for command in commands():
        offered = run("bash", "-c", script, HOOKLINE, *command.split()).stdout.split()
        assert set(offered) == options_of(command) | {"--help"}, command


# How each shell starts without the user's files, and what then loads the completions.
SHELLS = {
    "bash": ("bash --norc", "source <(hookline generate bash)"),
    "zsh": ("zsh -f", "autoload compinit; compinit -D -u; source <(hookline generate zsh)"),
    "fish": ("fish -N", "set fish_autosuggestion_enabled 0; hookline generate fish | source"),
}
# What is typed before Tab, and what Tab adds.
COMPLETIONS = [
    ("runql", "at"),
    ("help compa", "re"),
    ("prog overh", "ead"),
    ("prog list --sort av", "erage"),
    ("record --trigg", "er"),
    ("syscall_latency --format=fol", "ded"),
    ("report some", "-trace.hlt"),
    ("runqlat -i some", "-trace.hlt"),
    ("record -d 5 -- sha256s", "um"),
    ("record -d some", ""),
]


@pytest.mark.parametrize(
    "shell", ["bash", *[pytest.param(name, marks=pytest.mark.thorough) for name in ["zsh", "fish"]]]
)
def test_tab_completes_in_a_terminal(shell):
    Path("some-trace.hlt").touch()
    env = {"PATH": f"{BUILD}:{PATH}", "HOME": os.getcwd(), "LANG": "C.UTF-8"}
    tmux = ["tmux", "-S", "tmux.socket", "-f", os.devnull]
    start, load = SHELLS[shell]

    def screen():
        return run(*tmux, "capture-pane", "-p").stdout

    run(*tmux, "new-session", "-d", "-x", 200, "-y", 50, start, env=env, stdin=subprocess.DEVNULL)
    try:
        run(*tmux, "send-keys", f"{load}; touch loaded", "Enter")
        wait_until(Path("loaded").exists)
        for number, (typed, added) in enumerate(COMPLETIONS):
            run(*tmux, "send-keys", "C-u", f"hookline {typed}", "Tab", f" @{number}@")
            line = wait_until(lambda: re.search(f"hookline (.*?)=? +@{number}@", screen()))
            assert line[1] == typed + added
    finally:
        run(*tmux, "kill-server")


@pytest.mark.thorough
def test_a_clone_builds_installs_and_uninstalls():
    run("git", "clone", f"file://{ROOT}", "clone")
    staged = [f"DESTDIR={Path('root').resolve()}", "PREFIX=/usr"]
    make("install", *staged, source="clone")
    shutil.copytree("root", "installed", symlinks=True)
    make("uninstall", source="clone")
    assert not [path for path in Path("root").rglob("*") if not path.is_dir()]
    shutil.rmtree("clone")
    shutil.copytree("installed", "root", symlinks=True, dirs_exist_ok=True)
    furnish_root("root/usr/bin/hookline")
    check_first_use(in_root(FIRST_USE))


@pytest.mark.parametrize(
    "packager, maintainer",
    [
        ({}, "The hookline maintainers <hookline@example.org>"),
        ({"DEBEMAIL": "ops@example.com"}, "The hookline maintainers <ops@example.com>"),
        ({"DEBEMAIL": "Ops <ops@example.com>"}, "Ops <ops@example.com>"),
        ({"DEBFULLNAME": "R&D/Ops", "DEBEMAIL": "ops@example.com"}, "R&D/Ops <ops@example.com>"),
    ],
)
def test_a_packager_can_be_the_maintainer(packager, maintainer):
    """In place of the build, the two fields that name one are saved as the package."""
    builder = Path("dpkg-buildpackage")
    builder.write_text(
        "#!/bin/sh\n{ grep ^Maintainer debian/control; dpkg-parsechangelog | grep ^Maintainer; }"
        " >../hookline_$(dpkg-parsechangelog -S Version)_all.deb\n"
    )
    builder.chmod(0o755)
    made = run(ROOT / "tools/make-deb", "deb", env={"PATH": f"{os.getcwd()}:{PATH}", **packager})
    assert Path(made.stdout.strip()).read_text() == f"Maintainer: {maintainer}\n" * 2


@pytest.mark.thorough
def test_the_package_is_lintian_clean_and_installs(package):
    lintian = run("lintian", "--fail-on", "error,warning", *package.parent.glob("*.changes"),
                  timeout=BUILD_S, status=None)  # fmt: skip
    assert (lintian.stdout, lintian.returncode) == ("", 0)
    depends = run("dpkg-deb", "-f", package, "Depends").stdout
    assert all(name in depends for name in ("libmicrohttpd", "libcapstone", "libsqlite3"))
    assert not re.search(r"clang|llvm|\bgcc|-dev\b", depends)
    copy_demo()
    # This machine's files under a layer that takes every change, and goes with the namespace.
    layered = f"""
        mkdir root layer; mount -t tmpfs layer layer; mkdir layer/changes layer/work
        mount -t overlay root -o lowerdir=/,upperdir=layer/changes,workdir=layer/work root
        cp {package} root/hookline.deb
        cp -r demo root
        rm -rf root/usr/include root{ROOT} root{BUILD} root/usr/local/bin/hookline
        rm -f root/usr/bin/cc root/usr/bin/*gcc* root/usr/bin/clang* root/usr/bin/llc*
    """
    script = f"""
        set -e
        dpkg --path-include='*' -i /hookline.deb >&2
        man -w hookline hookline-record >&2
        zsh -fc 'autoload compinit; compinit -D -u; test "$_comps[hookline]" = _hookline'
        fish -c 'complete -C "hookline runql"' | grep runqlat >&2
        systemd-analyze verify hookline-serve.service
        test "$(systemctl is-enabled hookline-serve)" = disabled
        ({FIRST_USE})
        /demo/tools/demo hookline
        dpkg --purge hookline >&2
        test ! -e /usr/bin/hookline
    """
    report, _, diagnosis = in_root(script, layered).partition("Starting /demo/")
    check_first_use(report)
    check_diagnosis(diagnosis)


@pytest.mark.thorough
def test_the_static_binary_needs_no_other_file():
    make("static", f"BUILD={BUILD}")
    furnish_root()
    shutil.copy(BUILD / "hookline-static", "root/bin/hookline")
    check_first_use(in_root(FIRST_USE))
    # The usual build loads SQLite and the HTTP server on first use.
    assert "\n42\n" in in_root("TMPDIR=/tmp hookline query --format csv 'SELECT 6*7' -- sleep 0")
    scrape = "busybox wget -q -O - http://127.0.0.1:9743/metrics"
    served = f"busybox ip link set lo up; hookline serve --during '{scrape}' -- sleep 60"
    assert "hookline_build_info" in in_root(f'busybox unshare -n sh -c "{served}"')

"""prog profile and prog annotate, with hooks that act only for the tests' own workloads."""

import json
import platform
import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import HOOKLINE, ROOT, ask, hookline, only, run, workload
from noise import undisturbed
from prog_support import LOOP, PLANTED, kernel_image, line_number, programs_of, start_loader, warns
from prog_support import terminal  # noqa: F401

HOT_LINE = line_number("tests/workloads/planted.bpf.c", "the hot line")
PATH = ["scramble [bpf]", "each_step [bpf]", "planted_second_stage [bpf]"]
WORK = ["--op", "getppid", "-n", 200_000, "-F", 2999]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A profile of programs that have since been unloaded."""
    path = tmp_path_factory.mktemp("prog") / "planted.prof"
    undisturbed(lambda: hookline("prog", "profile", "--load", PLANTED, *WORK, "--save", path))
    return path


def test_the_path_is_named_throughout(saved):
    answer = ask("prog profile", "-i", saved, "--flame", "flame.svg")
    hottest = answer["stacks"][0]
    assert hottest["comm"] == "hookline-op" and hottest["kernel"][:3] == PATH
    assert not [name for row in answer["stacks"] for name in row["kernel"] if name[0] == "["]
    assert [row["name"] for row in answer["programs"]] == ["planted_second_stage", "planted_entry"]
    assert answer["functions"][0]["name"] == "scramble"
    assert only(answer["helpers"], name="bpf_get_current_comm")["samples"] > 0
    lookup = only(answer["helpers"], name="bpf_map_lookup_elem")
    inner = [row for row in answer["helper_functions"] if row["helper"] == lookup["name"]]
    assert sum(row["samples"] for row in inner) == lookup["samples"]
    assert any("htab_map_lookup_elem" in row["name"] for row in inner)
    assert answer["operations"] == 200_000 and not warns(answer, "samples fell")
    names = {node.get("data-name") for node in ElementTree.parse("flame.svg").iter()}
    assert names >= set(PATH)


def test_the_hot_line_ranks_first_after_the_program_is_gone(saved):
    answer = ask("prog annotate", "-i", saved)
    assert answer["lines"][0]["line"] == HOT_LINE and "the hot line" in answer["lines"][0]["source"]
    assert answer["lines"][0]["share"] > 0.5 and warns(answer, "skid")
    total = sum(row["samples"] for row in ask("prog profile", "-i", saved)["programs"])
    assert sum(row["samples"] for row in answer["instructions"]) == total
    text = hookline("prog", "annotate", "-i", saved).stdout
    assert "<global sink>" in text
    for part in "(prologue)", "<map seeds>", "<map stages>", "bpf_get_current_comm", " scramble\n":
        assert part in text
    assert set(re.findall(r"(\.L\d+)$", text, re.M)) == set(re.findall(r"(\.L\d+):", text)) != set()
    assert "the hot line" not in hookline("prog", "annotate", "-i", saved, "--no-source").stdout


def test_compare_finds_the_loop_that_grew(saved):
    long = workload("planted-long.bpf.o")
    argv = "--load", long, *WORK[:2], "-n", 60_000, "-F", 2999, "--save", "long"
    undisturbed(lambda: hookline("prog", "profile", *argv))
    answer = ask("compare", saved, "long", "--fail-over", 20, status=3)
    loop = only(answer["changes"], metric="function scramble")
    # It is three times as long, on a machine whose speed may have changed meanwhile.
    assert loop["significant"] and loop["unit"] == "ns/op" and loop["after"] > 1.5 * loop["before"]
    hookline("compare", "long", saved, "--fail-over", 20)
    assert not any(row["significant"] for row in ask("compare", saved, saved)["changes"])
    halved = ask("compare", saved, saved, "--requests", "1000,2000")["changes"][0]
    assert halved["after"] == pytest.approx(halved["before"] / 2, rel=0.01)
    trace = ROOT / "tests/data/format-1.hlt"
    assert "not written by" in hookline("compare", trace, saved, status=1).stderr


def test_bytecode(saved):
    answer = ask("prog annotate", "planted_entry", "-i", saved, "--bytecode")
    texts = {row["text"] for row in answer["instructions"]}
    assert texts >= {"call scramble", "call bpf_tail_call", "r1 = <map seeds>", "r0 >>= 29", "exit"}
    assert any(text.endswith("= <global sink>") for text in texts)
    in_helpers = [row["text"] for row in answer["instructions"] if row["helper_samples"]]
    assert {"call bpf_get_current_comm", "call bpf_map_lookup_elem"} <= set(in_helpers)
    assert all(text.startswith("call ") for text in in_helpers)
    assert answer["lines"][0]["line"] == HOT_LINE


def test_source_stays_text_in_html(saved):
    Path("odd.prof").write_text(saved.read_text().replace("the hot line", "<script>\\u001b"))
    hookline("prog", "annotate", "-i", "odd.prof", "-o", "page.html")
    page = Path("page.html").read_text()
    assert "<script>" not in page and "&#60;script&#62;\\x1b" in page
    assert set(re.findall(r'href="#(\w+)"', page)) < set(re.findall(r'id="(\w+)"', page))


def test_the_browser(saved, terminal):  # noqa: F811
    hottest = max(ask("prog annotate", "-i", saved)["instructions"], key=lambda row: row["samples"])
    terminal.start("prog", "annotate", "-i", saved)
    terminal.wait_for("Hottest lines")
    terminal.press("h")
    terminal.wait_for_cursor(f" {hottest['offset']:x} ", hottest["text"])
    terminal.press("/", "   scramble", "Enter")
    call = terminal.wait_for_cursor("scramble")
    terminal.press("Enter")
    terminal.wait_for_cursor("scramble: ", "program")
    terminal.press("Left")
    terminal.wait_for_cursor(call)
    terminal.press("q")
    terminal.wait_for("status 0")


def test_instructions_are_the_bytes_that_the_kernel_returns(spawn):
    loader = start_loader(spawn, 60_000)
    ids = programs_of(loader.pid)
    rows = ask("prog annotate", ids[1], "-p", loader.pid, "-d", "100ms")["instructions"]
    machine = {"x86_64": "i386:x86-64", "aarch64": "aarch64"}[platform.machine()]
    for program in ids:
        own = [row for row in rows if row["id"] == program]
        Path("image").write_bytes(kernel_image(program))
        assert "".join(row["bytes"] for row in own) == Path("image").read_bytes().hex()
        listing = run("objdump", "-Dzw", "-b", "binary", "-m", machine, "image").stdout
        starts = [int(offset, 16) for offset in re.findall(r"^ *(\w+):\t", listing, re.M)]
        assert [row["offset"] for row in own] == starts


def test_shares_agree_with_perf(spawn):
    loader = start_loader(spawn, 60_000)
    perf = f"perf record -qN --no-bpf-event -o data -e cpu-clock -F 4001 -p {loader.pid} sleep 1.5"
    answer = ask("prog profile", "-p", loader.pid, "-F", 2999, "-e", "cpu-clock", "--during", perf)
    report = run("perf", "report", "-i", "data", "--stdio", "-n", "--sort", "symbol").stdout
    counts = Counter()
    for count, name in re.findall(r"^ +[\d.]+% +(\d+) +\[.\] (\S+)", report, re.M):
        counts[re.sub(r"bpf_prog_\w{16}_", "", name)] += int(count)
    for program, functions in [
        ("planted_entry", ["planted_entry"]),
        ("planted_second_stage", ["planted_second_stage", "each_step", "scramble"]),
    ]:
        share = sum(counts[name] for name in functions) / counts.total()
        ours = only(answer["programs"], name=program)["self_share"]
        print(program, ours, share, counts.total())
        # Five standard errors of the difference, at the most.
        assert ours == pytest.approx(share, abs=3.6 / min(counts.total(), answer["samples"]) ** 0.5)


def test_a_program_that_comes_and_goes_is_named():
    answer = ask("prog profile", "planted_entry", "--", LOOP, 300, PLANTED)
    assert answer["programs"][0]["name"] == "planted_second_stage"
    assert answer["stacks"][0]["kernel"][:3] == PATH
    assert answer["processes"][0]["comm"] == "getppid_loop"


def test_each_event_of_a_group_has_a_column():
    group = "{cpu-clock,task-clock:k,page-faults}"
    hot = ask("prog annotate", "--load", PLANTED, *WORK, "-e", group)["lines"][0]
    counts = hot["by_event"]
    assert counts["cpu-clock"] == hot["samples"] > 100 and counts["page-faults"] == 0
    assert counts["task-clock:k"] > 100


def test_a_scheduler_program_gets_its_run_time_statistics_and_one_warning():
    switch = ["--load", workload("planted-switch.bpf.o"), "-e", "cpu-clock"]
    answer = ask("prog profile", *switch, "--op", "switch", "-n", 2000, "--save", "switch.prof")
    timed = only(answer["unsampled"], name="planted_entry")
    # Each operation is two switches, and each of those 400 multiplications and divisions.
    assert timed["runs"] >= 4000 and timed["total_ns"] > 4000 * 200
    about_samples = [text for text in answer["warnings"] if "samples" in text]
    assert len(about_samples) == 1 and "--op switch" in about_samples[0]
    assert ask("prog profile", "-i", "switch.prof")["unsampled"] == answer["unsampled"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda profile: profile.update(frequency_hz=0),
        lambda profile: profile.update(events=['"']),
        lambda profile: profile["programs"][0].update(functions=[]),
        lambda profile: profile["programs"][0].update(lines=[]),
        lambda profile: profile["stacks"][0].update(samples=-1),
    ],
)
def test_a_damaged_profile_is_refused(saved, damage):
    profile = json.loads(saved.read_text())
    damage(profile)
    Path("bad.prof").write_text(json.dumps(profile))
    assert "is damaged" in hookline("prog", "annotate", "-i", "bad.prof", status=1).stderr


def test_a_profile_survives_an_editor(saved):
    pretty = json.dumps(json.loads(saved.read_text()), indent=2).replace("\n", "\r\n")
    Path("edited.prof").write_text("\ufeff" + pretty)
    assert ask("prog annotate", "-i", "edited.prof") == ask("prog annotate", "-i", saved)


def test_a_low_memlock_limit_is_named():
    limited = ["prlimit", "--memlock=0", "setpriv", "--inh-caps=-all", "--bounding-set=-ipc_lock"]
    command = [HOOKLINE, "prog", "profile", "-F", 2999, "--", "true"]
    done = run(*limited, *command, status=None)
    if done.returncode == 0:
        pytest.skip("this machine's kernel.perf_event_mlock_kb allows the rings anyway")
    assert "ulimit -l" in done.stderr


def test_without_privilege_it_says_what_it_needs_and_still_reads_a_saved_profile(saved):
    drop = ["setpriv", "--inh-caps=-all", "--bounding-set=-all", HOOKLINE, "prog"]
    assert "CAP_SYS_ADMIN" in run(*drop, "profile", "--", "true", status=125).stderr
    assert "the hot line" in run(*drop, "annotate", "-i", saved).stdout

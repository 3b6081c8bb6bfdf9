"""hookline run and list as commands: flags, ways of stopping, losses, and odd input."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import GUEST, HOOKLINE, ROOT, TIMEOUT_S, hookline, not_on_5_10, run, wait_until
from harness import workload

SCRIPTED = workload("scripted")
GETPPID = "tracepoint:syscalls:sys_enter_getppid"
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
HELLO = 'BEGIN {\n\tprintf("héllo\\n");\n\texit();\n}\n'


def records(text, kind):
    return [row["data"] for row in map(json.loads, text.splitlines()) if row["type"] == kind]


def maps(text):
    found = records(text, "map") + records(text, "hist") + records(text, "stats")
    return {name: value for data in found for name, value in data.items()}


def maps_of(program, command, **options):
    return maps(hookline("--json", "-e", program, "-c", command, **options).stdout)


@pytest.fixture
def start(spawn):
    """Starts a script, and returns when its probes are live."""

    def starter(*argv):
        tracer = spawn(HOOKLINE, "run", "--ready-file", "ready", *argv, **PIPES)
        wait_until(lambda: Path("ready").exists() or tracer.poll() is not None)
        return tracer

    return starter


def finish(tracer):
    output, errors = tracer.communicate(timeout=TIMEOUT_S)
    assert tracer.returncode == 0, errors
    return output, errors


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, "-d", "-p", "-c"])
def test_every_way_of_stopping_runs_end_and_prints_maps(start, spawn, how):
    target = spawn("sleep", "1000")
    flags = {"-d": ["-d", "50ms"], "-p": ["-p", target.pid], "-c": ["-c", "true"]}
    waiting = "" if how in flags else "interval:s:1000 { }"
    tracer = start(*flags.get(how, []), "-e", 'BEGIN { @a = 1; } END { print("end"); }' + waiting)
    if how == "-p":
        target.kill()
    elif how not in flags:
        tracer.send_signal(how)
    assert finish(tracer) == ("end\n\n\n@a: 1\n", f"Attached {2 + bool(waiting)} probes\n")


def test_a_command_that_outlasts_the_script_is_ended():
    program = "interval:ms:10 { print(cpid); exit(); }"
    pid = int(hookline("-q", "-c", "sleep 1000", "-e", program).stdout)
    assert not Path(f"/proc/{pid}").exists()


@pytest.mark.everywhere("6.1")
def test_pid_filters_probes_but_not_begin_or_interval(start, spawn):
    target, other = (spawn(SCRIPTED, "wait", stdin=subprocess.PIPE) for _ in range(2))
    program = f"""BEGIN {{ @begin = 1; }} interval:ms:1 {{ @tick = 1; }}
        {GETPPID} {{ @calls[pid] = count(); }} uprobe:{SCRIPTED}:add {{ @adds[pid] = count(); }}
        tracepoint:sched:sched_process_exit /pid == {other.pid}/ {{ @other = 1; }}
        interval:ms:2 {{ print("tick"); }}"""
    tracer = start("-q", "--json", "-p", target.pid, "-e", program)
    tracer.stdout.readline()
    other.communicate("\n")
    target.communicate("\n")
    output = tracer.stdout.read()
    key = str(target.pid)
    wanted = {"@begin": 1, "@tick": 1, "@calls": {key: 3}, "@adds": {key: 5}, "@other": 1}
    assert maps(output) == wanted
    assert "-p does not filter tracepoint:sched:sched_process_exit" in tracer.stderr.read()


def test_ids_are_those_of_the_pid_namespace():
    program = f"{GETPPID} /pid == cpid/ {{ @[pid, tid, ppid] = count(); }}"
    command = ["unshare", "-pf", "--mount-proc", HOOKLINE, "--json", "-e", program, "-c", SCRIPTED]
    assert maps(run(*command).stdout) == {"@": {"3,3,1": 3}}  # 2 is a thread of hookline's


@pytest.mark.everywhere("6.1")
def test_no_sample_is_lost_between_print_and_clear():
    calls, period_ms = (10_000, 30) if GUEST else (200_000, 3)
    # Two CPUs that both print before either clears would print the same counts twice.
    program = f"""{GETPPID} /pid == cpid/ {{ @all = count(); @by[cpu] = sum(1); @plain++;
            if (cpu == 0 && rand % {calls // 10} == 0) {{ print(@by); clear(@by); }} }}
        interval:ms:{period_ms} {{ print(@all); clear(@all); print(@plain); zero(@plain); }}"""
    done = hookline("--json", "-e", program, "-c", f"{SCRIPTED} hammer 2 {calls}")
    printed = records(done.stdout, "map")
    assert len(printed) > 6 and not done.stderr
    assert sum(data.get("@all", 0) for data in printed) == 2 * calls
    assert sum(data.get("@plain", 0) for data in printed) == 2 * calls
    assert sum(sum(data.get("@by", {}).values()) for data in printed) == 2 * calls


def test_maps_by_thread_are_exact_with_more_threads_than_slots():
    program = f"""{GETPPID} /pid == cpid/ {{ @n[tid]++; @c[tid] = count(); @mark[tid] = tid; }}
        tracepoint:syscalls:sys_exit_getppid /@mark[tid]/ {{
            @matched[@mark[tid] == tid] = count(); delete(@mark[tid]); }}"""
    found = maps_of(program, f"{SCRIPTED} hammer 2500 3")
    assert list(found["@n"].values()) == [3] * 2500
    assert found["@c"] == found["@n"]
    assert found["@matched"] == {"true": 7500} and "@mark" not in found


def test_lost_events_are_counted():
    program = """config = { perf_rb_pages = 16 }
        BEGIN { $i = 0; while ($i < 4000) { printf("%d %s\\n", $i++, comm); } exit(); }"""
    done = hookline("--json", "-e", program)
    lost = sum(data["events"] for data in records(done.stdout, "lost_events"))
    assert lost and lost + len(records(done.stdout, "printf")) == 4000
    assert f"lost {lost} events" in done.stderr


def test_a_child_that_only_forked_has_names_after_its_exit():
    program = """tracepoint:syscalls:sys_enter_exit_group /ppid == cpid/ { @[ustack(1)] = 1; }"""
    (stack,) = maps_of(program, f"{SCRIPTED} fork")["@"]
    assert re.fullmatch(r"\s+_[eE]xit\+\d+(@\S+)?\n", stack)


def test_traced_text_cannot_control_the_terminal():
    program = f"""uprobe:{SCRIPTED}:say {{
        printf("\\033[1m%s\\n", str(arg0)); print(str(arg0)); @[str(arg0)] = 1; }}"""
    argv = ["-q", "-e", program, "-c", f"{SCRIPTED} say 'é\033[2J\n@[x'"]
    shown = "é\\x1b[2J"
    assert hookline(*argv).stdout.split() == [
        *("\033[1m" + shown, "@[x", shown, "@[x"),
        *(f"@[{shown}\\x0a@[x]:", "1"),
    ]
    assert maps(hookline("--json", *argv).stdout) == {"@": {"é\033[2J\n@[x": 1}}


def test_strftime_gives_the_wall_clock():
    before = int(run("date", "+%s").stdout)
    shown = int(hookline("-qe", 'BEGIN { print(strftime("%s", nsecs)); exit(); }').stdout)
    assert before <= shown <= int(run("date", "+%s").stdout)


def test_readline_gives_typed_lines(start, spawn):
    shell = spawn("bash", "--norc", "-i", stdin=subprocess.PIPE, start_new_session=True, **PIPES)
    shell.stdin.write("HISTFILE=; echo ready; read\n")
    shell.stdin.flush()
    assert shell.stdout.readline() == "ready\n"
    program = 'uretprobe:/bin/bash:readline { printf("%s\\n", str(retval)); }'
    tracer = start("-q", "-p", shell.pid, "-e", program)
    shell.communicate("\necho one\n: two words\n")
    assert finish(tracer)[0].strip() == "echo one\n: two words"


def test_a_class_whose_base_is_defined_in_a_library_has_its_own_fields():
    Path("a.cc").write_text(
        """#include <stdexcept>
        struct origin { int line = 3; };
        struct failure : std::runtime_error, origin {
            using runtime_error::runtime_error;
            int code = 7;
        };
        extern "C" void report(failure *what) {}
        int main() { failure what("planned"); report(&what); }"""
    )
    run("c++", "-g", "a.cc", "-o", "a")
    program = "uprobe:./a:report { @ = (args.what->line, args.what->code); }"
    assert maps_of(program, "./a") == {"@": [3, 7]}


def test_usdt_of_python():
    Path("app.py").write_text("import gc, sys\nsys.audit('greet')\ngc.collect(1)\nsys.audit('bye')")
    program = """usdt:/usr/bin/python3:python:audit { @event = str(arg0); @[@event] = count(); }
        usdt:*:gc__start /@event == "greet"/ { @generation = arg0; }"""
    found = maps_of(program, "/usr/bin/python3 -S app.py")
    assert (found["@"]["greet"], found["@"]["bye"], found["@generation"]) == (1, 1, 1)


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf#!/usr/bin/env bpftrace\n" + HELLO.encode(),
        ("#define A \\\n1\n" + HELLO).replace("\n", "\r\n").encode(),
        HELLO.replace("\n", "\r").encode(),
        HELLO.encode("utf-16"),
        b"// caf\xe9\n\n" + HELLO.replace("\t", "\u00a0").encode().rstrip(),
    ],
    ids=["bom", "crlf", "cr", "utf-16", "latin-1 and no-break spaces"],
)
def test_a_script_as_editors_save_it(content):
    Path("a.bt").write_bytes(content)
    assert hookline("run", "-q", "a.bt").stdout.strip() == "héllo"


@pytest.mark.parametrize("text, complaint", [("BEGIN { \0 }", "NUL"), ("", "no probes")])
def test_a_file_that_is_no_script_is_refused(text, complaint):
    Path("a.bt").write_text(text)
    assert complaint in hookline("run", "a.bt", status=1).stderr


def test_executable_script_standard_input_and_headers():
    Path("own").mkdir()
    Path("own/step.h").write_text("#define STEP 2\n")
    text = "#include <step.h>\nBEGIN { print($1 + STEP); exit(); }"
    Path("tool").write_text(f"#!{HOOKLINE}\n{text}")
    os.chmod("tool", 0o755)
    assert run("./tool", "-q", "-I", "own", "40").stdout.strip() == "42"
    assert hookline("run", "-qIown", "-B", "none", "-", "1", input=text).stdout.strip() == "3"


def test_output_file_is_replaced_only_by_a_script_that_works():
    Path("out").write_text("old")
    hookline("-o", "out", "-e", "rawtracepoint:no_such_event { }", status=1)
    assert Path("out").read_text() == "old"
    assert not hookline("-o", "out", "-B", "full", "-e", HELLO).stdout
    assert Path("out").read_text().strip() == "héllo"
    assert "No space left" in hookline("-o", "/dev/full", "-e", HELLO, status=1).stderr


def test_a_closed_pipe_ends_it(start):
    tracer = start("-qe", 'interval:ms:1 { print("tick"); }')
    tracer.stdout.close()
    tracer.wait(TIMEOUT_S)
    assert not tracer.stderr.read()


def test_dry_run_runs_nothing():
    done = hookline("--dry-run", "-c", "touch made", "-e", f"{HELLO} {GETPPID} {{ @ = 1; }}")
    assert (done.stdout, done.stderr) == ("", "Attached 2 probes\n") and not Path("made").exists()


@pytest.mark.parametrize(
    "argv, status, complaint",
    [
        (["run"], 2, "needs a script"),
        (["-f", "xml", "-e", HELLO], 2, "text or json"),
        (["-p", "1", "-c", "true", "-e", HELLO], 2, "-p and -c"),
        (["-p", "4194305", "-e", HELLO], 1, "no process"),
        (["-c", "no-such-program", "-e", HELLO], 1, "command not found"),
        (["missing.bt"], 1, "missing.bt"),
        (["-e", HELLO, "--", "--typo"], 1, "no getopt() for --typo"),
    ],
)
def test_wrong_usage(argv, status, complaint):
    assert complaint in hookline(*argv, status=status).stderr


def test_without_privileges_it_says_what_is_missing():
    done = run("setpriv", "--bounding-set", "-all", HOOKLINE, "-e", HELLO, status=1)
    assert "CAP_BPF" in done.stderr and "sudo" in done.stderr


@pytest.mark.thorough
def test_lockdown_is_named_for_kprobes_and_tracepoints():
    """It cannot be lifted, so this boots a guest of its own."""
    script = f"for probe in kprobe:vfs_read {GETPPID}; do {HOOKLINE} -d 1 -e $probe{{}} 2>&1; done"
    environment = {**os.environ, "GUEST_ARGS": "lockdown=confidentiality"}
    said = run(ROOT / "tools/guest", "6.1", script, status=1, env=environment, timeout=300).stdout
    assert said.count("boot with lockdown=integrity") == 2, said


def test_list():
    listed = hookline("-lv", "t:syscalls:sys_enter_open*t").stdout.splitlines()
    assert listed[0] == "tracepoint:syscalls:sys_enter_open_by_handle_at"
    assert {"tracepoint:syscalls:sys_enter_openat", "    const char * filename"} <= set(listed)
    assert hookline("list", "-v", f"uprobe:{SCRIPTED}:ad?").stdout.splitlines() == [
        f"uprobe:{SCRIPTED}:add",
        "    long int left",
        "    int right",
    ]
    assert hookline("list", f"usdt:{SCRIPTED}").stdout == f"usdt:{SCRIPTED}:shop:sale\n"
    assert "rawtracepoint:sched_switch\n" in hookline("list", "*sched_switch").stdout
    assert "\tstruct dentry * dentry;" in hookline("list", "struct path").stdout
    assert "\tPIDTYPE_TGID = 1," in hookline("list", "enum pid_type").stdout
    assert hookline("-l", "-e", "t:syscalls:sys_enter_getpp* { }").stdout == GETPPID + "\n"
    assert "no probe matches" in hookline("list", "t:nothing:*", status=1).stderr


@pytest.mark.guest
def test_kprobes_and_trampolines_time_reads():
    program = """
        kprobe:vfs_read /pid == cpid && arg2 == 777/ { @start[tid] = nsecs; @in[func] = count(); }
        kretprobe:vfs_read /@start[tid]/ {
            @ns = stats(nsecs - @start[tid]); @bytes = sum(retval); delete(@start[tid]); }
        kfunc:vfs_read /args->count == 777/ { @file[path(args->file->f_path)] = count(); }
        fexit:vfs_read /args.count == 777/ { @got[retval] = count(); }
        kprobe:vfs_read, kprobe:no_such_function /pid == cpid && arg2 == 777/ {
            @stack[kstack(2)] = count(); }
        END { @elapsed = elapsed; }"""
    found = maps_of(program, "dd if=/dev/zero of=/dev/null bs=777 count=9 status=none")
    assert found["@ns"]["count"] == 9 and 0 < found["@ns"]["total"] < found["@elapsed"]
    assert (found["@in"], found["@bytes"]) == ({"vfs_read": 9}, 9 * 777)
    assert (found["@file"], found["@got"]) == ({"/dev/zero": 9}, {"777": 9})
    caller = "kretprobe_trampoline" if GUEST == "5.10" else "ksys_read"
    assert re.findall(r"(\w+)\+", *found["@stack"]) == ["vfs_read", caller]


@pytest.mark.guest
@pytest.mark.thorough
def test_kernel_function_wildcards_and_mistakes():
    program = """kprobe:vfs_*link*, kretprobe:vfs_*link* /pid == cpid/ { @[probe] = count(); }
        fentry:vfs_syml* /pid == cpid/ { @name[func, str(args.oldname)] = count(); }"""
    assert maps_of(program, "ln -s target link") == {
        "@": {"kprobe:vfs_symlink": 1, "kretprobe:vfs_symlink": 1},
        "@name": {"vfs_symlink,target": 1},
    }
    refusal = hookline("-e", "kprobe:vfs_raed { }", status=1).stderr
    assert "did you mean 'kprobe:vfs_read'?" in refusal
    assert "    struct file * file" in hookline("-lv", "fentry:vfs_read").stdout
    assert "no such counter" in hookline("-e", "hardware:cycles:1e6 { }", status=1).stderr


@pytest.mark.thorough
@pytest.mark.guest("6.1", "6.12")
@not_on_5_10("modules have no BTF")
def test_probes_on_a_module():
    run("modprobe", "dummy", "numdummies=0")
    program = """fentry:dummy:dummy_setup { @typed[args.dev != 0] = count(); }
        kprobe:dummy:dummy_setup { @[func] = count(); }"""
    found = maps_of(program, "ip link add scripted0 type dummy")
    assert found == {"@typed": {"true": 1}, "@": {"dummy_setup": 1}}


@pytest.mark.guest
@pytest.mark.thorough
def test_hundreds_of_tracepoints():
    program = "tracepoint:syscalls:sys_enter_* /pid == cpid/ { @[probe] = count(); }"
    assert maps_of(program, SCRIPTED)["@"][GETPPID] == 3

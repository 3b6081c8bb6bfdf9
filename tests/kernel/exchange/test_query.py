"""hookline query and export --format sqlite, against the tools and against plain SQLite."""

import csv
import json
import math
import os
import re
import shutil
import sqlite3
import sys
from collections import Counter
from pathlib import Path

import pytest
from harness import HOOKLINE, ROOT, ask, hookline, run, workload

TRACE = "trace.hlt"
WRITES = 60_000  # their rows outgrow the memory that a table is given
CLIENT = """
import socket
server = socket.create_server(("127.0.0.1", 0))
for size in 100, 2000:
    with socket.create_connection(server.getsockname()) as client, server.accept()[0] as peer:
        client.sendall(bytes(size))
        peer.recv(size, socket.MSG_WAITALL)
"""
QUESTIONS = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/sql.md").read_text(), re.S)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A trace with rows for every table, and its export."""
    folder = tmp_path_factory.mktemp("query")
    copy = f"dd if=/dev/zero of=/dev/null bs=1 count={WRITES}"
    script = f'"$1" 30 baker; "$2" -c "$3"; {copy}; cat absent; true'
    command = ["sh", "-c", script, "sh", workload("bakery"), sys.executable, CLIENT]
    hookline("record", "--sample", 999, "-o", folder / TRACE, "--", *command)
    hookline("export", folder / TRACE, "-o", folder / "trace.sqlite")
    return folder


@pytest.fixture(autouse=True)
def trace(recorded, scratch):
    shutil.copy(recorded / TRACE, ".")


@pytest.fixture
def exported(recorded):
    database = sqlite3.connect(recorded / "trace.sqlite")
    yield database
    database.close()


def rows(sql, *options):
    return [tuple(row.values()) for row in ask("query", TRACE, sql, *options)["rows"]]


def sums(sql, *options):
    return {key: total for key, total in rows(sql, *options) if total}


def refused(*argv, status=2):
    return hookline("query", *argv, status=status).stderr


@pytest.mark.parametrize("scope", [(), ("--from", "20ms", "--to", "90ms"), ("--comm", "dd")])
def test_sums_equal_the_tools(scope):
    def tool(name, *options):
        return ask(name, "-i", TRACE, *options, *scope)

    report = tool("report")
    assert sorted(rows("SELECT tid, duration_ns, cpu_ns, syscalls FROM threads", *scope)) == sorted(
        (row["tid"], row["lifetime_ns"], row["cpu_ns"], row["syscalls"])
        for row in report["threads"]
    )
    by_state = sums("SELECT state, sum(duration_ns) FROM spans GROUP BY state", *scope)
    if "--comm" in scope:  # report adds the time before the thread got that name
        assert rows("SELECT DISTINCT comm FROM spans", *scope) == [("dd",)]
    else:
        assert by_state == +Counter(report["total"]["time_ns"])
    assert set(rows("SELECT name, count(*), sum(duration_ns), sum(is_error) FROM syscalls "
                    "GROUP BY name", *scope)) == {
        (row["name"], row["latency"]["count"], row["latency"]["total_ns"], row["errors"])
        for row in tool("syscall-latency", "--min", 0)["syscalls"]
    }  # fmt: skip
    assert sums("SELECT reason, sum(blocked_ns) FROM waits GROUP BY reason", *scope) == {
        row["reason"]: row["latency"]["total_ns"]
        for row in tool("offcputime", "--min", 0)["reasons"]
    }
    assert rows("SELECT count(*), total(blocked_ns) FROM wakeups", *scope) == [
        tuple(sum(row[key] for row in report["wakers"]) for key in ("count", "blocked_ns"))
    ]
    assert sums("SELECT name, sum(duration_ns) FROM requests GROUP BY name", *scope) == {
        row["name"]: row["latency"]["total_ns"] for row in tool("requests")["endpoints"]
    }
    functions = Counter()
    for row in tool("profile")["functions"]:
        functions[row["function"]] += row["self"]
    innermost = (
        "SELECT function, count(*) FROM samples JOIN frames USING (stack_id) WHERE depth = 0"
    )
    assert sums(f"{innermost} GROUP BY function", *scope) == +functions
    assert sorted(
        rows("SELECT start_ns, duration_ns, tx_bytes FROM connections", *scope)
    ) == sorted(
        (row["start_ns"], row["duration_ns"], row["tx_bytes"])
        for row in tool("tcplife")["connections"]
    )


def test_rows_are_what_the_programs_did():
    writes = "SELECT count(*) FROM syscalls WHERE comm = 'dd' AND name = 'write' AND fd = 1"
    assert rows(f"{writes} AND result = 1 AND fd_kind = 'device'") == [(WRITES,)]
    assert rows("SELECT tx_bytes FROM connections WHERE NOT is_inbound ORDER BY start_ns") == [
        (100,),
        (2000,),
    ]
    assert rows("SELECT count(*) FROM requests WHERE protocol = 'marks'") == [(30,)]
    assert rows("SELECT command FROM threads WHERE comm = 'cat'") == [("cat absent",)]


def test_a_file_from_a_windows_editor_gives_the_same_answer():
    sql = "SELECT name, count(*) -- calls\nFROM syscalls GROUP BY name;\n"
    Path("question.sql").write_text(sql, encoding="utf-8-sig", newline="\r\n")
    assert rows("--file=question.sql") == rows(sql) != []


def test_the_manual_has_ten_questions():
    assert len(QUESTIONS) == 10


@pytest.mark.parametrize("question", QUESTIONS, ids=range(len(QUESTIONS)))
def test_a_question_of_the_manual_has_an_answer(question):
    Path("question.sql").write_text(question)
    assert ask("query", TRACE, "-f", "question.sql")["rows"]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT comm, name, count(*) FROM syscalls GROUP BY comm, name ORDER BY comm DESC, name",
        "SELECT name, sum(duration_ns) FROM syscalls GROUP BY name ORDER BY 2 DESC, 1",
        "SELECT reason, count(*) FROM spans GROUP BY reason ORDER BY reason",
        "SELECT reason, count(*) FROM spans GROUP BY reason ORDER BY reason DESC",
        "SELECT reason, count(*) FROM spans GROUP BY reason ORDER BY reason NULLS LAST",
        "SELECT DISTINCT fd FROM syscalls ORDER BY fd",
        "SELECT count(*) FROM spans WHERE start_ns BETWEEN 2e7 AND 9e7 AND duration_ns > 999.5",
        "SELECT count(*) FROM spans WHERE start_ns < 2e7 OR duration_ns > 1e6",
        "SELECT count(*) FROM syscalls WHERE result = '1' AND fd IN (0, 1)",
        "SELECT count(*), (SELECT count(*) FROM syscalls WHERE result < 0) FROM syscalls"
        " WHERE result > 1",
        "SELECT name, count(*) FROM syscalls GROUP BY name UNION ALL"
        " SELECT comm, count(*) FROM syscalls GROUP BY comm ORDER BY 1, 2",
        "SELECT count(*), count(w.tid) FROM threads t"
        " LEFT JOIN waits w ON w.tid = t.tid AND t.cpu_ns > 5e6 AND w.duration_ns > 1e6",
        "SELECT count(*), count(c.pid) FROM threads t"
        " FULL JOIN connections c ON c.pid = t.pid AND c.tx_bytes > 500 AND t.syscalls > 9",
        "SELECT count(*), count(c.pid) FROM connections c"
        " RIGHT JOIN threads t ON c.pid = t.pid AND t.syscalls > 500 WHERE c.rx_bytes IS NOT 0",
        "SELECT count(*) FROM syscalls a JOIN syscalls b"
        " ON b.tid = a.tid AND b.start_ns BETWEEN a.start_ns AND a.start_ns + 100"
        " WHERE a.comm = 'cat' AND b.comm = 'cat'",
        "SELECT stack_id, count(*) FROM waits GROUP BY stack_id ORDER BY 1",
        "SELECT stack_id, count(*) FROM samples GROUP BY stack_id ORDER BY 1",
    ],
)
def test_keeping_only_what_a_query_needs_changes_no_answer(exported, sql):
    assert rows(sql) == exported.execute(sql).fetchall()


def test_percentiles_are_exact(exported):
    expression = "duration_ns - 500"
    values = sorted(value for value, in exported.execute(f"SELECT {expression} FROM syscalls"))
    percents = 0, 0.1, 50, 99.9, 100
    asked = ", ".join(f"percentile({expression}, {percent})" for percent in percents)
    assert rows(f"SELECT {asked} FROM syscalls") == [
        tuple(values[max(1, math.ceil(percent * len(values) / 100)) - 1] for percent in percents)
    ]
    assert rows("SELECT percentile(column1, 50) FROM (VALUES (2.5), (NULL), (-7), (3))") == [(2.5,)]
    assert rows("SELECT percentile(tid, 50) FROM threads WHERE tid < 0") == [(None,)]
    assert "from 0 to 100" in refused(TRACE, "SELECT percentile(1, 101)", status=1)
    assert "takes numbers" in refused(TRACE, "SELECT percentile(comm, 1) FROM threads", status=1)


def test_the_export_has_the_schema_s_tables_and_the_spans_of_csv(exported):
    schema = ask("query", "--schema")["rows"]
    tables = [name for name, in exported.execute("SELECT name FROM sqlite_schema")]
    assert [(row["table"], row["column"], row["type"]) for row in schema] == [
        (table, *column[1:3])
        for table in tables
        for column in exported.execute(f"PRAGMA table_info({table})")
    ]
    assert (
        re.findall(r"^\| `(\w+)` \|.*\|.*\|$", (ROOT / "docs/sql.md").read_text(), re.M) == tables
    )
    text = hookline("export", TRACE, "--format", "csv", "--comm", "cat").stdout
    _, *spans = csv.reader(text.splitlines())
    assert spans and spans == [
        ["" if value is None else str(value) for value in row]
        for row in exported.execute("SELECT * FROM spans WHERE comm = 'cat'")
    ]


def formatted(form, sql):
    return hookline("query", TRACE, sql, "--format", form).stdout


def test_any_name_and_value_survives_each_format():
    sql = """SELECT max(t.a, 1), t.a, t.a, '"<' AS "x""y", NULL AS z, 0.004 AS r,
             1500000 AS x_ns FROM (SELECT 2 AS a) t"""
    row = {"max(t.a, 1)": 2, "a": 2, "a:1": 2, 'x"y': '"<', "z": None, "r": 0.004, "x_ns": 1500000}
    assert json.loads(formatted("json", sql))["rows"] == [row]
    assert json.loads(formatted("jsonl", sql)) == row
    assert list(csv.DictReader(formatted("csv", sql).splitlines())) == [
        {key: "" if value is None else str(value) for key, value in row.items()}
    ]
    assert formatted("text", sql).split()[-5:] == ['"<', "-", "0.004", "1.50", "ms"]
    assert rows("SELECT 1 WHERE 0") == [] and formatted("jsonl", "SELECT 1 WHERE 0") == ""


def test_a_large_result_is_whole_in_each_format():
    sql = "SELECT result FROM syscalls WHERE comm = 'dd' AND fd = 1 AND name = 'write'"
    assert rows(sql) == [(1,)] * WRITES
    assert formatted("jsonl", sql) == '{"result": 1}\n' * WRITES
    for form in "csv", "text":
        assert formatted(form, sql).split() == ["result"] + ["1"] * WRITES


def test_flame_graphs_take_the_last_column_as_the_weight():
    sql = "VALUES (7, 'main;work', 30), (7, 'password=sesame', 12)"
    assert formatted("folded", sql) == "7;main;work 30\n7;password=*** 12\n"
    assert "work" in formatted("svg", sql)
    hookline("query", TRACE, sql, "--format", "pprof", "-o", "work.pb.gz")
    assert b"work" in run("zcat", "work.pb.gz", text=False).stdout
    assert "the weight" in refused(TRACE, "SELECT 1, 'a'", "--format", "svg")
    assert "whole numbers" in refused(TRACE, "SELECT 'a', 0.5", "--format", "folded")


def test_a_bad_query_is_refused_with_its_position_before_measuring():
    complaint = refused("SELECT tid,\n  nme FROM syscalls", "--", "touch", "ran")
    assert "no such column: nme, at line 2, column 3\n    nme FROM syscalls\n    ^\n" in complaint
    assert not os.path.exists("ran")
    for sql, says in {
        "SELECT * FORM spans": 'near "FORM": syntax error, at line 1, column 10',
        "SELECT * FROM span": "no such table: span, at line 1, column 15",
        "SELECT * FROM\n": "incomplete input, at line 1, column 14",
        "SELECT 1; SELECT 2": "another begins, at line 1, column 11",
        " /* nothing */": "is empty",
        "ATTACH 'other.db' AS other": "must be a SELECT",
        "VACUUM INTO 'other.db'": "must be a SELECT",
    }.items():
        assert says in refused(TRACE, sql)
    assert "and SQL" in refused(TRACE)
    assert "absent.sql" in refused(TRACE, "-f", "absent.sql", status=1)
    assert "is the input" in refused(TRACE, "SELECT 1", "-o", TRACE)
    assert os.listdir() == [TRACE]


def test_only_the_rows_that_are_needed_go_to_disk():
    def count(condition, status):
        sql = f"SELECT count(comm), max(duration_ns), max(cpu) FROM spans WHERE {condition}"
        environment = {**os.environ, "TMPDIR": "absent"}
        return hookline("query", TRACE, sql, env=environment, status=status).stderr

    count("start_ns < 1e7", status=0)
    assert "TMPDIR" in count("start_ns >= 0", status=1)


def test_a_live_command_keeps_its_status_and_gets_samples_only_on_demand():
    sql = "SELECT result FROM syscalls WHERE name = 'write'"
    command = "--", "sh", "-c", "echo hello; exit 7"
    assert ask("query", sql, *command, status=7)["rows"] == [{"result": 6}]
    sampled = "SELECT count(*) AS count FROM samples"
    assert ask("query", sampled, "--", workload("known"), "compute", 100)["rows"][0]["count"]
    hookline("record", "--", "true")
    assert "--sample 99" in refused(TRACE, sampled, status=1)


def test_other_commands_do_not_load_sqlite():
    assert "sqlite" not in run("ldd", HOOKLINE).stdout

"""Each alert fires on its cause, and stays quiet on what only looks like it."""

import json
from pathlib import Path

import yaml
from harness import ROOT, run

ALERTS = ROOT / "packaging/prometheus/alerts.yml"
MINUTES = 120


def growing(*parts):
    """A counter, from pairs of its growth a minute and a number of minutes. The last goes on."""
    values = [0]
    for growth, minutes in zip(parts[::2], [*parts[1::2], MINUTES]):
        values += [values[-1] + growth * minute for minute in range(1, minutes + 1)]
    return " ".join(map(str, values[: MINUTES + 1]))


def lately(usual, now):
    return growing(usual, MINUTES - 20, now)


def burst(usual, then):
    """For two minutes, a short while ago."""
    return growing(usual, MINUTES - 6, then, 2, usual)


def stall_cases(histogram, edge):
    count, bucket = f"{histogram}_count", f'{histogram}_bucket{{le="{edge}"}}'
    restart = f"5+100x{MINUTES - 3} 100+100x3", f"0+100x{MINUTES - 3} 100+100x3"
    return {
        "fires": {count: burst(100, 101), bucket: growing(100)},
        "the load rises": {count: lately(100, 9000), bucket: lately(100, 9000)},
        "a stall is long past": {count: growing(101, 3, 100), bucket: growing(100)},
        "hookline restarts after old stalls": dict(zip([count, bucket], restart)),
    }


REQUESTS, SECONDS = "hookline_endpoint_seconds_count", "hookline_endpoint_seconds_sum"
ERRORS = "hookline_endpoint_errors_total"
CONTENDED, THROTTLED = "hookline_contended_seconds_total", "hookline_throttled_seconds_total"
QUEUED = 'hookline_thread_seconds_total{state="runqueue"}'
RESENT = "hookline_tcp_retransmitted_segments_total"
LOST, EVENTS = 'hookline_lost_events_total{cause="full_ring"}', "hookline_events_total"
CASES = {
    "HooklineRequestStall": stall_cases("hookline_request_seconds", "0.5"),
    "HooklineRunQueueStall": stall_cases("hookline_runqueue_wait_seconds", "0.25"),
    "HooklineDiskStall": stall_cases("hookline_disk_request_seconds", "0.5"),
    "HooklineEndpointSlow": {
        "fires": {REQUESTS: growing(600), SECONDS: lately(12, 120)},
        "it has always been slow": {REQUESTS: growing(600), SECONDS: growing(6000)},
        "it is still quick": {REQUESTS: growing(600), SECONDS: lately(0.5, 5)},
        "the load rises": {REQUESTS: lately(600, 6000), SECONDS: lately(60, 600)},
        "it is hardly used": {REQUESTS: growing(2), SECONDS: lately(0.125, 4)},
        "one short stall": {REQUESTS: growing(600), SECONDS: burst(12, 600)},
    },
    "HooklineEndpointErrors": {
        "fires": {REQUESTS: growing(600), ERRORS: lately(0, 60)},
        "few of many fail": {REQUESTS: growing(60_000), ERRORS: growing(600)},
        "it is hardly used": {REQUESTS: growing(2), ERRORS: growing(1)},
        "one short outage": {REQUESTS: growing(600), ERRORS: burst(0, 600)},
    },
    "HooklineCpuContention": {
        "fires": {QUEUED: lately(1, 50), CONTENDED: lately(1, 45), THROTTLED: growing(0)},
        "idle CPUs wake often": {QUEUED: growing(50), CONTENDED: growing(1), THROTTLED: growing(0)},
        "one short job": {QUEUED: burst(1, 600), CONTENDED: burst(1, 600), THROTTLED: growing(0)},
    },
    "HooklineCpuThrottling": {
        "fires": {THROTTLED: lately(1, 12)},
        "it is slight": {THROTTLED: growing(5)},
        "a program starts up": {THROTTLED: burst(0, 60)},
    },
    "HooklineTcpRetransmits": {
        "fires": {RESENT: lately(60, 900)},
        "they are few": {RESENT: growing(500)},
        "one short outage": {RESENT: burst(0, 50_000)},
    },
    "HooklineLosingEvents": {
        "fires": {LOST: lately(0, 500), EVENTS: growing(100_000)},
        "few of many are lost": {LOST: growing(500), EVENTS: growing(10_000_000)},
        "one short loss": {LOST: burst(0, 50_000), EVENTS: growing(100_000)},
    },
    "HooklineOutOfGroups": {
        "fires": {"hookline_free_groups": f"9x{MINUTES - 30} 0x30"},
        "one is left": {"hookline_free_groups": f"1x{MINUTES}"},
        "old pods are not yet forgotten": {"hookline_free_groups": f"9x{MINUTES - 11} 0x11"},
    },
    "HooklineOutOfEndpoints": {
        "fires": {"hookline_free_endpoints": f"9x{MINUTES - 30} 0x30"},
        "one is left": {"hookline_free_endpoints": f"1x{MINUTES}"},
    },
    "HooklineDown": {
        "fires": {"up": "1x100 0x20", "hookline_build_info": "1x100 stale"},
        "it restarts": {"up": "1x117 0x3", "hookline_build_info": "1x117 stale"},
        "another exporter is down": {"up": "1x100 0x20"},
    },
}


def test_every_alert_fires_on_its_cause_and_stays_quiet_otherwise():
    rules = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
    assert {rule["alert"] for rule in rules} == set(CASES)
    tests = []
    for alert, cases in CASES.items():
        assert "fires" in cases and len(cases) > 1 and alert in (ROOT / "docs/serve.md").read_text()
        for name, series in cases.items():
            firing = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] * (name == "fires")
            check = {
                "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                "eval_time": f"{MINUTES}m",
                "exp_samples": firing,
            }
            inputs = [{"series": key, "values": values} for key, values in series.items()]
            tests.append({"name": f"{alert}: {name}", "interval": "1m", "input_series": inputs})
            tests[-1]["promql_expr_test"] = [check]
    Path("cases.yml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": tests}))
    done = run("promtool", "test", "rules", "cases.yml", status=None)
    assert done.returncode == 0, done.stdout + done.stderr

"""Schemathesis on a service's OpenAPI document, with a valid API key. It reaches that one service alone."""

import schemathesis
from schemathesis.engine import events, from_schema

from testkit.fuzzing.findings import HANG_SECONDS, Findings
from testkit.fuzzing.harness import Harness

_KINDS = {
    "not_a_server_error": "500",
    "status_code_conformance": "undocumented status",
    "content_type_conformance": "schema mismatch",
    "response_schema_conformance": "schema mismatch",
}


def fuzz_spec(harness: Harness, prefix: str, examples: int, seed: int, *, only: str = "") -> Findings:
    """`only` is a pattern for paths. With it, the systematic walk of each schema's bounds is left out too."""
    checks = {"enabled": False} | {name: {"enabled": True} for name in _KINDS}
    # A 503 is an answer: a request can name a committee that this node's network file lacks.
    checks["not_a_server_error"]["expected-statuses"] = ["2xx", "3xx", "4xx", "503"]
    config = schemathesis.Config.from_dict(
        {
            "base-url": harness.rig.running.url + prefix,
            "headers": {"Authorization": f"Bearer {harness.api_key}"},
            "seed": seed,
            "cache": {"enabled": False},
            "checks": checks,
            "continue-on-failure": True,
            "max-redirects": 0,
            "request-timeout": HANG_SECONDS,
            "suppress-health-check": ["all"],
            "generation": {"mode": "all", "max-examples": examples, "no-shrink": True, "database": "none"},
            "phases": {"coverage": {"enabled": not only}, "stateful": {"enabled": False}},
        }
    )
    schema, findings = schemathesis.openapi.from_dict(harness.specs[prefix], config=config), Findings()
    harness.state.changes()
    for event in from_schema(schema.include(path_regex=only or ".")).execute():
        match event:
            case events.ScenarioFinished(recorder=recorder):
                replies = [exchange.response for exchange in recorder.interactions.values()]
                findings.cases += len(replies)
                findings.accepted += sum(bool(reply and reply.status_code < 300) for reply in replies)
                for check in (check for checks in recorder.checks.values() for check in checks):
                    if check.failure_info:
                        findings.fault(
                            _KINDS[check.name], f"{event.label}: {check.failure_info.failure.message[:100]}"
                        )
            case events.NonFatalError():
                findings.fault("hang", f"{event.label}: {event.value!r:.200}")
            case events.FatalError():
                raise event.exception
    for location in harness.crashes.take():
        findings.fault("crash", location)
    for location in harness.state.changes():
        findings.fault("changed state", location)
    return findings

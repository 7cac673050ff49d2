"""The tables of checks. Each check is a pure function from a release and facts to findings."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from nimkit_doctor.checks import capacity, fit, platform, pods, running, secrets, settings, storage
from nimkit_doctor.facts import Facts, Unknown
from nimkit_doctor.objects import Secret
from nimkit_doctor.redact import SECRET_NAME, redact
from nimkit_doctor.release import Release
from nimkit_doctor.report import Finding

Check = Callable[[Release, Facts], Iterator[Finding]]

CLUSTER: dict[str, Check] = {
    "version": platform.version,
    "gpus": capacity.inventory,
    "storage": storage.default_class,
}
# Forecasts. A release that is up has answered these questions, and is not asked them.
WILL_IT_START: dict[str, Check] = {
    "version": platform.version,
    "pod-security": platform.pod_security,
    "gpus": capacity.placement,
    "quota": capacity.quota,
    "parallelism": fit.parallelism,
    "gpu-memory": fit.memory,
    "compute-capability": fit.compute_capability,
    "driver": fit.driver,
    "storage": storage.claims,
    "cache": storage.cache,
    "pull-secret": secrets.pull_secret,
    "hf-token": secrets.hugging_face,
}
# These matter at the next restart or upgrade too.
ALWAYS: dict[str, Check] = {
    "secrets": secrets.keys,
    "references": platform.references,
    "settings": settings.mistakes,
    "rollout": capacity.rollout,
}
BEFORE: dict[str, Check] = {"apis": platform.apis}
AFTER: dict[str, Check] = {
    "workload": running.workloads,
    "pods": pods.diagnose,
    "autoscaler": running.autoscaler,
    "probe": running.probe,
}


def judge_cluster(empty_release: Release, facts: Facts) -> list[Finding]:
    return _judge(CLUSTER, empty_release, facts)


def judge_planned(release: Release, facts: Facts) -> list[Finding]:
    return _judge(BEFORE | WILL_IT_START | ALWAYS, release, facts)


def judge_installed(release: Release, facts: Facts) -> list[Finding]:
    forecasts = {} if running.is_up(release, facts) else WILL_IT_START
    return _judge(AFTER | forecasts | ALWAYS, release, facts)


def _judge(checks: Mapping[str, Check], release: Release, facts: Facts) -> list[Finding]:
    values = _secret_values(release, facts)
    findings = []
    for name, check in checks.items():
        for finding in _run(check, release, facts):
            labelled = replace(finding, check=finding.check or name, release=release.name or None)
            findings.append(redact(labelled, values))
    return list(dict.fromkeys(findings))


def _run(check: Check, release: Release, facts: Facts) -> Iterator[Finding]:
    try:
        yield from check(release, facts)
    except Unknown as unknown:
        yield Finding("unknown", str(unknown), evidence=unknown.evidence)


def _secret_values(release: Release, facts: Facts) -> set[str]:
    """Every key that we have seen, so that it is masked whatever it looks like."""
    values: set[str] = set()
    for item in [*release.objects, *facts.secrets.values()]:
        if isinstance(item, Secret):
            values.update(value.strip() for value in item.values.values())
            values.update(password for _, password in secrets.logins(item).values())
    for container in release.containers:
        for variable in container.env:
            if re.search(f"(?:{SECRET_NAME})$", variable.name, re.IGNORECASE):
                values.add(variable.value)
    return values

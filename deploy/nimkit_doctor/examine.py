"""The two reports, before and after an install: gather facts, then run the checks."""

import re
from collections.abc import Sequence

from nimkit.errors import UsageError
from nimkit_doctor.checks import judge_cluster, judge_installed, judge_planned
from nimkit_doctor.cluster import Cluster, ClusterError
from nimkit_doctor.gather import FactReader
from nimkit_doctor.objects import Object, Workload
from nimkit_doctor.release import Release
from nimkit_doctor.report import Finding, Report

_PREFLIGHT = "To check one before you install it: helm template ... | nimkit doctor --manifests -"


def before_install(cluster: Cluster, objects: Sequence[Object], namespace: str | None = None) -> Report:
    """Whether the releases in these manifests can start."""
    workloads = [item for item in objects if isinstance(item, Workload) and item.release]
    namespace = _valid(namespace or workloads[0].namespace or cluster.namespace)
    reader = FactReader(cluster, namespace)
    findings = []
    for name in sorted({workload.release for workload in workloads}):
        own = [item for item in objects if _counts_for(name, item)]
        release = Release(name, namespace, own)
        findings += judge_planned(release, reader.planned(release))
    return Report(cluster.address, namespace, findings)


def _counts_for(release: str, item: Object) -> bool:
    if item.release:
        return item.release == release
    # Objects without our labels count too: a Secret may come from a parent chart.
    return not isinstance(item, Workload)


def after_install(cluster: Cluster, name: str | None = None, namespace: str | None = None) -> Report:
    """How the named release is doing; with no name, every release in the namespace."""
    namespace = _valid(namespace or cluster.namespace)
    reader = FactReader(cluster, namespace)
    installed, hidden = reader.releases()
    releases = [release for release in installed if name is None or release.name == name]
    if releases:
        findings = []
        for release in releases:
            findings += judge_installed(release, reader.running(release))
        return Report(cluster.address, namespace, findings)

    findings = judge_cluster(Release("", namespace, []), reader.shared)
    if hidden:
        unseen = Finding("unknown", f"No release was found, but one may be hidden. {hidden}", check="workload")
        return Report(cluster.address, namespace, [*findings, unseen])
    if name:
        others = ", ".join(release.name for release in installed)
        advice = f"It has: {others}." if others else "Name its namespace with -n."
        raise ClusterError(f"The namespace {namespace} has no nimkit release {name!r}. {advice}")
    hint = f"The namespace {namespace} has no nimkit release; name another with -n. {_PREFLIGHT}"
    return Report(cluster.address, namespace, findings, hint)


def _valid(namespace: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", namespace):
        raise UsageError("A namespace's name is up to 63 lower-case letters, digits and hyphens.")
    return namespace

"""Reads what the checks need. Nothing is judged here, and a refusal becomes an `Unknown`."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any, TypeVar
from urllib.parse import quote

from nimkit_doctor.checks.platform import needed_apis, needed_objects
from nimkit_doctor.cluster import Cluster
from nimkit_doctor.facts import Facts, Unknown, or_empty
from nimkit_doctor.objects import (
    Autoscaler,
    Claim,
    ConfigMap,
    ContainerStatus,
    Event,
    Node,
    Object,
    Pod,
    Quota,
    Secret,
    Workload,
)
from nimkit_doctor.probe import probe
from nimkit_doctor.release import Release

T = TypeVar("T")

_OUR_LABEL = "app.kubernetes.io/name=nimkit"
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
_LOG_TAIL = {"tailLines": 1000, "limitBytes": 4 * 2**20}
_LEADER_WORKER_API = "leaderworkerset.x-k8s.io/v1"
_INSTALLED: list[tuple[type[Object], str]] = [
    (Workload, "/apis/apps/v1/namespaces/{}/deployments"),
    (Workload, "/apis/apps/v1/namespaces/{}/statefulsets"),
    (Workload, f"/apis/{_LEADER_WORKER_API}/namespaces/{{}}/leaderworkersets"),
    (Workload, "/apis/batch/v1/namespaces/{}/jobs"),
    (Autoscaler, "/apis/autoscaling/v2/namespaces/{}/horizontalpodautoscalers"),
]


def attempt(read: Callable[..., T], *arguments: Any, **query: Any) -> T | Unknown:
    try:
        return read(*arguments, **query)
    except Unknown as unknown:
        return unknown


def _escape(name: str) -> str:
    return quote(name, safe="")


class FactReader:
    """Reads one namespace. What its releases share is read once."""

    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self._cluster = cluster
        self._namespace = namespace
        self._core = f"/api/v1/namespaces/{namespace}"

    def releases(self) -> tuple[list[Release], Unknown | None]:
        """The installed releases, and the reason if some may be hidden."""
        # Someone with narrow rights is refused even a kind that the cluster does not have.
        has_leader_worker_sets = attempt(self._kinds, _LEADER_WORKER_API)
        objects: list[Object] = []
        hidden: Unknown | None = None
        for model, path in _INSTALLED:
            if _LEADER_WORKER_API in path and not has_leader_worker_sets:
                continue
            found = attempt(self._cluster.list, model, path.format(self._namespace), labelSelector=_OUR_LABEL)
            if isinstance(found, Unknown):
                hidden = hidden or found
            else:
                # A LeaderWorkerSet owns StatefulSets, which are not the chart's.
                objects += [item for item in found if not item.owners]
        names = {item.release for item in [*objects, *or_empty(self._pods)] if item.release}
        releases = []
        for name in sorted(names):
            own = [item for item in objects if item.release == name]
            releases.append(Release(name, self._namespace, own))
        return releases, hidden

    @cached_property
    def shared(self) -> Facts:
        get, list_ = self._cluster.get, self._cluster.list
        return Facts(
            now=datetime.now(UTC),
            version=self._cluster.version,
            namespace=attempt(get, Object, self._core),
            nodes=attempt(list_, Node, "/api/v1/nodes"),
            cluster_pods=attempt(list_, Pod, "/api/v1/pods", fieldSelector=_UNFINISHED),
            storage_classes=attempt(list_, Object, "/apis/storage.k8s.io/v1/storageclasses"),
            claims=attempt(list_, Claim, f"{self._core}/persistentvolumeclaims"),
            quotas=attempt(list_, Quota, f"{self._core}/resourcequotas"),
            limit_ranges=attempt(list_, Object, f"{self._core}/limitranges"),
        )

    def planned(self, release: Release) -> Facts:
        """What tells whether the release can start."""
        get, core = self._cluster.get, self._core
        pull_secrets = [secret for pod in release.templates for secret in pod.pull_secrets]
        secrets = {secret.name for secret in [*release.references("secret"), *pull_secrets]}
        config_maps = {reference.name for reference in release.references("config_map")}
        return replace(
            self.shared,
            pods=self._pods_of(release),
            kinds={api: attempt(self._kinds, api) for api in needed_apis(release)},
            secrets={name: attempt(get, Secret, f"{core}/secrets/{_escape(name)}") for name in secrets},
            config_maps={name: attempt(get, ConfigMap, f"{core}/configmaps/{_escape(name)}") for name in config_maps},
            others={
                (kind, name): attempt(get, Object, f"{folder}/{_escape(name)}")
                for (kind, name), folder in needed_objects(release).items()
            },
        )

    def running(self, release: Release) -> Facts:
        """The same, with what tells how the release is doing."""
        pods = or_empty(self._pods_of(release))
        server = next((pod for pod in pods if pod.component == "server" and pod.ready), None)
        return replace(
            self.planned(release),
            events=self._events,
            logs={
                (pod.name, status.name): self._log(pod, status)
                for pod in pods
                for status in [*pod.init_statuses, *pod.statuses]
                if not status.ready or status.restart_count
            },
            answer=attempt(probe, self._cluster, server) if server else None,
        )

    @cached_property
    def _pods(self) -> list[Pod] | Unknown:
        return attempt(self._cluster.list, Pod, f"{self._core}/pods", labelSelector=_OUR_LABEL)

    @cached_property
    def _events(self) -> list[Event] | Unknown:
        return attempt(self._cluster.list, Event, f"{self._core}/events")

    def _pods_of(self, release: Release) -> list[Pod] | Unknown:
        if isinstance(self._pods, Unknown):
            return self._pods
        return [pod for pod in self._pods if release.owns(pod) and not pod.deleted]

    def _kinds(self, api: str) -> list[str] | None:
        path = "/api/v1" if api == "v1" else f"/apis/{quote(api)}"
        found = self._cluster.json(path)
        if found is None:
            return None
        return [resource["kind"] for resource in found.get("resources") or ()]

    def _log(self, pod: Pod, status: ContainerStatus) -> str | Unknown:
        """The last run and this one together, since a container may restart while we read."""
        path = f"{self._core}/pods/{pod.name}/log"
        read = partial(attempt, self._cluster.text, path, container=status.name, **_LOG_TAIL)
        logs = []
        if status.restart_count:
            logs.append(read(previous="true"))
        logs.append(read(previous="false"))
        texts = [log for log in logs if isinstance(log, str)]
        if texts:
            return "\n".join(texts)
        return logs[0] or ""

"""The parts of Kubernetes objects that the checks read, flattened. Manifests and live objects share them."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any

from kubernetes.utils import parse_quantity
from pydantic import AliasPath, Base64Bytes, BaseModel, BeforeValidator, ConfigDict, Field, field_validator
from pydantic.alias_generators import to_camel
from pydantic_core import PydanticUseDefault


def _quantity(text: object) -> Decimal:
    amount: Decimal = parse_quantity(text)
    if not (amount.is_finite() and 0 <= amount < 2**64):
        raise ValueError("out of range")
    return round(amount, 3)  # as the API server does


Amounts = dict[str, Annotated[Decimal, BeforeValidator(_quantity)]]


def at(path: str, default: Any = None) -> Any:
    """A field that is read from a dotted path in the object."""
    return Field(default, validation_alias=AliasPath(*path.split(".")))


class Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _null_is_absent(cls, value: object) -> object:
        if value is None:
            raise PydanticUseDefault
        return value


class Named(Part):
    name: str = ""


class Condition(Part):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""


class Object(Part):
    api_version: str = ""
    kind: str = ""
    name: str = at("metadata.name", "")
    namespace: str = at("metadata.namespace", "")
    uid: str = at("metadata.uid", "")
    labels: dict[str, str] = at("metadata.labels", {})
    annotations: dict[str, str] = at("metadata.annotations", {})
    owners: list[Named] = at("metadata.ownerReferences", [])
    deleted: datetime | None = at("metadata.deletionTimestamp")
    conditions: list[Condition] = at("status.conditions", [])

    @property
    def release(self) -> str:
        if self.labels.get("app.kubernetes.io/name") != "nimkit":
            return ""
        return self.labels.get("app.kubernetes.io/instance", "")

    @property
    def component(self) -> str:
        return self.labels.get("app.kubernetes.io/component", "")

    def condition(self, type: str, status: str = "True") -> Condition | None:
        for condition in self.conditions:
            if condition.type == type and condition.status == status:
                return condition
        return None


class Reference(Named):
    """To a Secret or a ConfigMap, or to one key of it."""

    key: str = ""
    optional: bool = False


class Variable(Named):
    value: str = ""
    secret: Reference | None = at("valueFrom.secretKeyRef")
    config_map: Reference | None = at("valueFrom.configMapKeyRef")


class VariableSource(Part):
    secret: Reference | None = at("secretRef")
    config_map: Reference | None = at("configMapRef")


class Mount(Named):
    mount_path: str = ""
    read_only: bool = False


class Port(Named):
    container_port: int = 0


class Probe(Part):
    path: str = at("httpGet.path", "")
    initial_delay_seconds: int = 0
    period_seconds: int = 10
    failure_threshold: int = 3


class Container(Named):
    image: str = ""
    args: list[str] = Field([])
    env: list[Variable] = Field([])
    env_from: list[VariableSource] = Field([])
    ports: list[Port] = Field([])
    volume_mounts: list[Mount] = Field([])
    requests: Amounts = at("resources.requests", {})
    limits: Amounts = at("resources.limits", {})
    startup_probe: Probe | None = None
    readiness_probe: Probe | None = None


class Projection(Reference):
    """A Secret or a ConfigMap as a volume."""

    secret_name: str = ""
    items: list[Reference] = Field([])


class Volume(Named):
    claim: str = at("persistentVolumeClaim.claimName", "")
    host_path: str = at("hostPath.path", "")
    nfs_path: str = at("nfs.path", "")
    nfs_read_only: bool = at("nfs.readOnly", False)
    secret: Projection | None = None
    config_map: Projection | None = None


class Taint(Part):
    key: str = ""
    value: str = ""
    effect: str = ""


class Toleration(Taint):
    operator: str = "Equal"


class Requirement(Part):
    key: str = ""
    operator: str = ""
    values: list[str] = Field([])


class NodeTerm(Part):
    match_expressions: list[Requirement] = Field([])
    match_fields: list[Requirement] = Field([])


class State(Part):
    reason: str = ""
    message: str = ""
    exit_code: int = 0
    started_at: datetime | None = None
    finished_at: datetime | None = None


class ContainerStatus(Named):
    ready: bool = False
    started: bool = False
    restart_count: int = 0
    waiting: State | None = at("state.waiting")
    running: State | None = at("state.running")
    terminated: State | None = at("state.terminated")
    last_run: State | None = at("lastState.terminated")


class Pod(Object):
    """A pod, or the template of one."""

    containers: list[Container] = at("spec.containers", [])
    init_containers: list[Container] = at("spec.initContainers", [])
    volumes: list[Volume] = at("spec.volumes", [])
    pull_secrets: list[Named] = at("spec.imagePullSecrets", [])
    node_selector: dict[str, str] = at("spec.nodeSelector", {})
    node_terms: list[NodeTerm] = at(
        "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms", []
    )
    tolerations: list[Toleration] = at("spec.tolerations", [])
    runtime_class: str = at("spec.runtimeClassName", "")
    priority_class: str = at("spec.priorityClassName", "")
    service_account: str = at("spec.serviceAccountName", "")
    user: int | None = at("spec.securityContext.runAsUser")
    node: str = at("spec.nodeName", "")
    phase: str = at("status.phase", "")
    reason: str = at("status.reason", "")
    message: str = at("status.message", "")
    statuses: list[ContainerStatus] = at("status.containerStatuses", [])
    init_statuses: list[ContainerStatus] = at("status.initContainerStatuses", [])

    @property
    def ready(self) -> bool:
        return self.condition("Ready") is not None

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def all_containers(self) -> list[Container]:
        return [*self.init_containers, *self.containers]

    @property
    def requests(self) -> dict[str, Decimal]:
        """What the scheduler sets aside. A limit with no request counts as the request."""
        total: dict[str, Decimal] = {}
        for container in self.containers:
            for name, amount in (container.limits | container.requests).items():
                total[name] = total.get(name, 0) + amount
        for container in self.init_containers:
            for name, amount in (container.limits | container.requests).items():
                total[name] = max(total.get(name, amount), amount)
        return {name: amount for name, amount in total.items() if amount}


class Claim(Object):
    storage_class: str | None = at("spec.storageClassName")
    volume: str = at("spec.volumeName", "")
    requests: Amounts = at("spec.resources.requests", {})
    phase: str = at("status.phase", "")


class Workload(Object):
    """A Deployment, StatefulSet, LeaderWorkerSet or Job."""

    replicas: int | None = at("spec.replicas")
    template: Pod | None = at("spec.template")
    leader: Pod | None = at("spec.leaderWorkerTemplate.leaderTemplate")
    worker: Pod | None = at("spec.leaderWorkerTemplate.workerTemplate")
    group_size: int = at("spec.leaderWorkerTemplate.size", 1)
    claim_templates: list[Claim] = at("spec.volumeClaimTemplates", [])
    strategy: str = at("spec.strategy.type", "RollingUpdate")
    max_unavailable: str = at("spec.strategy.rollingUpdate.maxUnavailable", "25%")
    ready_replicas: int = at("status.readyReplicas", 0)

    @property
    def templates(self) -> list[Pod]:
        return [pod for pod in (self.template, self.leader, self.worker) if pod]


class Metric(Part):
    type: str = ""


class Autoscaler(Object):
    min_replicas: int = at("spec.minReplicas", 1)
    metrics: list[Metric] = at("spec.metrics", [])


class Node(Object):
    allocatable: Amounts = at("status.allocatable", {})
    taints: list[Taint] = at("spec.taints", [])


class Quota(Object):
    hard: Amounts = at("spec.hard", {})
    used: Amounts = at("status.used", {})
    scopes: list[str] = at("spec.scopes", [])
    scope_selector: dict[str, Any] = at("spec.scopeSelector", {})


class ConfigMap(Object):
    data: dict[str, str] = Field({})
    binary_data: dict[str, str] = Field({})


class Secret(Object):
    type: str = "Opaque"
    data: dict[str, Base64Bytes] = Field({}, repr=False)
    string_data: dict[str, str] = Field({}, repr=False)

    @property
    def values(self) -> dict[str, str]:
        return {key: value.decode(errors="replace") for key, value in self.data.items()} | self.string_data


class Event(Part):
    type: str = ""
    reason: str = ""
    message: str = ""
    count: int = 1
    last_timestamp: datetime | None = None
    about_kind: str = at("involvedObject.kind", "")
    about_name: str = at("involvedObject.name", "")
    about_uid: str = at("involvedObject.uid", "")

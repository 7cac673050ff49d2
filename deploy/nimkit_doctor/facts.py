"""What was read from the cluster, as plain data. Whatever could not be read is an `Unknown`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TypeVar

from nimkit_doctor.objects import Claim, ConfigMap, Event, Node, Object, Pod, Quota, Secret

T = TypeVar("T")


class Unknown(Exception):
    """Stands in for a fact, and says why it is missing. A check that needs it ends as "unknown"."""

    def __init__(self, reason: str, evidence: str = "") -> None:
        super().__init__(reason)
        self.evidence = evidence


def known(fact: T | Unknown) -> T:
    if isinstance(fact, Unknown):
        raise fact
    return fact


def or_empty(fact: Sequence[T] | Unknown) -> Sequence[T]:
    """For a check that can go on without the fact."""
    if isinstance(fact, Unknown):
        return ()
    return fact


@dataclass(frozen=True, slots=True)
class Answer:
    """What a ready server said to the SDK's probe."""

    model: str = ""
    mode: str = ""
    conclusive: bool = False
    error: str = ""


@dataclass(frozen=True, slots=True)
class Facts:
    """In the mappings, `None` means that the object does not exist."""

    now: datetime
    version: str | Unknown
    namespace: Object | Unknown | None
    nodes: Sequence[Node] | Unknown
    cluster_pods: Sequence[Pod] | Unknown
    storage_classes: Sequence[Object] | Unknown
    claims: Sequence[Claim] | Unknown = ()
    quotas: Sequence[Quota] | Unknown = ()
    limit_ranges: Sequence[Object] | Unknown = ()
    kinds: Mapping[str, Sequence[str] | Unknown | None] = field(default_factory=dict)
    """By API version."""
    secrets: Mapping[str, Secret | Unknown | None] = field(default_factory=dict)
    config_maps: Mapping[str, ConfigMap | Unknown | None] = field(default_factory=dict)
    others: Mapping[tuple[str, str], Object | Unknown | None] = field(default_factory=dict)
    """By kind and name."""
    pods: Sequence[Pod] | Unknown = ()
    """The release's own."""
    events: Sequence[Event] | Unknown = ()
    logs: Mapping[tuple[str, str], str | Unknown] = field(default_factory=dict, repr=False)
    """By pod and container, for the containers that are not well."""
    answer: Answer | Unknown | None = None

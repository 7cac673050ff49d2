"""Is there room: on the nodes, in the quota, and for an upgrade?"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

from nimkit_doctor.checks.nodes import Room, free_room, obstacle, place
from nimkit_doctor.checks.storage import new_claims
from nimkit_doctor.facts import Facts, Unknown, known
from nimkit_doctor.objects import Node, Pod, Quota
from nimkit_doctor.release import Release, is_gpu
from nimkit_doctor.report import Finding

_NO_GPUS = (
    "Install the NVIDIA GPU Operator or device plugin, and see that its pods run. "
    "To try the chart without a GPU, set `mock.enabled`."
)
_NODES_SHOWN = 5


def inventory(_: Release, facts: Facts) -> Iterator[Finding]:
    nodes = known(facts.nodes)
    offers = [(node, r) for node in nodes for r, amount in node.allocatable.items() if is_gpu(r) and amount]
    if not offers:
        yield Finding("warn", "No node advertises an NVIDIA GPU.", _NO_GPUS)
        return
    room = free_room(nodes, known(facts.cluster_pods))
    lines = [f"{n.name} has {room[n.name][r]:.0f} of {n.allocatable[r]:.0f} {r} free" for n, r in offers]
    yield Finding("pass" if any(room[n.name][r] > 0 for n, r in offers) else "warn", f"GPUs: {_some(lines)}")


def placement(release: Release, facts: Facts) -> Iterator[Finding]:
    if not (wanted := release.wanted_pods()):
        return
    nodes = known(facts.nodes)
    # Without sight of other pods, a release that would not fit on empty nodes still fails.
    others = [] if isinstance(facts.cluster_pods, Unknown) else facts.cluster_pods
    others = [pod for pod in others if not release.owns(pod)]  # an upgrade frees what the release holds
    room = free_room(nodes, others)
    for pod, count in wanted:
        before = {name: dict(free) for name, free in room.items()}
        if (placed := place(pod, count, nodes, room)) < count:
            yield _no_room(pod, count, placed, nodes, before)
            return
    known(facts.cluster_pods)
    gpus = sum(n * count for pod, count in wanted for r, n in pod.requests.items() if is_gpu(r))
    yield Finding("pass", f"The nodes have room for {sum(n for _, n in wanted)} pod(s) and {gpus:.0f} GPU(s).")


def _no_room(pod: Pod, count: int, placed: int, nodes: Sequence[Node], room: Room) -> Finding:
    gpus = list(filter(is_gpu, pod.requests))
    for resource in gpus:
        if not any(node.allocatable.get(resource) for node in nodes):
            offered = sorted({r for node in nodes for r, n in node.allocatable.items() if is_gpu(r) and n})
            fix = f"Ask in `resources` for what they offer: {', '.join(offered)}." if offered else _NO_GPUS
            return Finding("fail", f"No node advertises {resource}.", fix)
    candidates = [node for node in nodes if all(node.allocatable.get(r) for r in gpus)]
    reasons = [f"{n.name} {obstacle(pod, n) or _shortage(pod, room[n.name])}" for n in candidates]
    if all(obstacle(pod, node) for node in candidates):
        fix = "Correct `nodeSelector`, `affinity` or `tolerations`."
    else:
        fix = "Free or add capacity, or lower `replicaCount` or `resources`. A pod's GPUs must be on one node."
    return Finding("fail", f"There is room for {placed} of {count} {pod.component} pod(s): {_some(reasons)}", fix)


def _shortage(pod: Pod, free: dict[str, Decimal]) -> str:
    resource, need = min(pod.requests.items(), key=lambda request: free.get(request[0], 0) / request[1])
    left = max(free.get(resource, Decimal()), Decimal())
    return f"has {_amount(resource, left)} {resource} free, and a pod needs {_amount(resource, need)}"


def _some(lines: Sequence[str]) -> str:
    more = f"; and {len(lines) - _NODES_SHOWN} more" if len(lines) > _NODES_SHOWN else ""
    return "; ".join(lines[:_NODES_SHOWN]) + more + "."


def _amount(resource: str, amount: Decimal) -> str:
    return f"{float(amount) / 2**30:.4g}Gi" if resource.endswith(("memory", "storage")) else f"{float(amount):g}"


def quota(release: Release, facts: Facts) -> Iterator[Finding]:
    if not release.templates:
        return
    quotas = known(facts.quotas)
    problems = [problem for limit in quotas for problem in _against(limit, release, facts)]
    yield from problems or [Finding("pass", "The quota has room." if quotas else "The namespace has no quota.")]


def _against(limit: Quota, release: Release, facts: Facts) -> Iterator[Finding]:
    need = _charge(release.wanted_pods())
    for claim in new_claims(release, facts):
        need["persistentvolumeclaims"] += 1
        need["requests.storage"] += claim.requests.get("storage", 0)
    held = _charge((pod, 1) for pod in known(facts.pods) if not pod.finished)
    scoped = bool(limit.scopes or limit.scope_selector)
    for entry, hard in limit.hard.items():
        name = f"requests.{entry}" if entry in ("cpu", "memory") else entry
        left = hard - limit.used.get(entry, 0) + (0 if scoped else held[name])
        if need[name] and need[name] > left:
            summary = f"The quota {limit.name} leaves {_amount(name, left)} of {entry}, and the release needs "
            summary += _amount(name, need[name]) + (" if the quota's scope covers it." if scoped else ".")
            yield Finding("warn" if scoped else "fail", summary, "Raise the quota, or ask for less.")
        elif not scoped and _unstated(name, release) and not known(facts.limit_ranges):
            summary = f"The quota {limit.name} admits only pods that state {name}, and the release's do not."
            yield Finding("fail", summary, "Set it in `resources`, or give the namespace a LimitRange.")


def _charge(pods: Iterable[tuple[Pod, int]]) -> defaultdict[str, Decimal]:
    """What pods count for, under a quota's names."""
    total = defaultdict[str, Decimal](Decimal)
    for pod, count in pods:
        amounts = [("pods", Decimal(1)), *((f"requests.{r}", n) for r, n in pod.requests.items())]
        amounts += [(f"limits.{r}", n) for c in pod.containers for r, n in c.limits.items() if not is_gpu(r)]
        for name, amount in amounts:
            total[name] += amount * count
    return total


def _unstated(name: str, release: Release) -> bool:
    kind, _, resource = name.partition(".")
    containers = [container for pod in release.templates for container in pod.all_containers]
    stated = (c.limits if kind == "limits" else c.limits | c.requests for c in containers)
    return resource in ("cpu", "memory") and any(resource not in amounts for amounts in stated)


def rollout(release: Release, facts: Facts) -> Iterator[Finding]:
    """An upgrade that starts the new pod first needs a spare GPU, or it waits for ever."""
    server, nim = release.server, release.nim
    if not (server and nim and nim.gpus and server.kind == "Deployment" and server.strategy != "Recreate"):
        return
    replicas, number = release.replicas(server), server.max_unavailable.removesuffix("%")
    if not number.isdecimal() or int(number) * (replicas / 100 if "%" in server.max_unavailable else 1) >= 1:
        return
    nodes = known(facts.nodes)
    room = free_room(nodes, (pod for pod in known(facts.cluster_pods) if not release.owns(pod)))
    if place(nim.pod, replicas + 1, nodes, room) == replicas > 0:
        yield Finding(
            "warn",
            "An upgrade cannot finish: the new pod waits for the old one's GPU, and none is spare.",
            "Set maxSurge 0 and maxUnavailable 1 in `deployment.strategy`, or leave it at its default.",
        )

"""The scheduler's rules, as far as they can be applied ahead of it."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal

from nimkit_doctor.objects import Node, NodeTerm, Pod, Requirement, Taint, Toleration

Room = dict[str, dict[str, Decimal]]
"""What is free, by node and resource."""


def obstacle(pod: Pod, node: Node) -> str:
    """Why the pod may not run on the node even if it were empty, or nothing."""
    for key, value in pod.node_selector.items():
        if node.labels.get(key) != value:
            return f"lacks the label {key}={value}"
    if pod.node_terms and not any(_matches(term, node) for term in pod.node_terms):
        return "does not match the node affinity"
    for taint in node.taints:  # a node that is cordoned or not ready is tainted too
        if taint.effect == "PreferNoSchedule":
            continue
        if not any(_tolerates(toleration, taint) for toleration in pod.tolerations):
            return f"has the taint {taint.key}:{taint.effect}"
    return ""


def _tolerates(toleration: Toleration, taint: Taint) -> bool:
    if toleration.effect not in ("", taint.effect):
        return False
    if toleration.operator == "Exists":
        return toleration.key in ("", taint.key)
    return (toleration.key, toleration.value) == (taint.key, taint.value)


def _matches(term: NodeTerm, node: Node) -> bool:
    results = [_meets(rule, node.labels) for rule in term.match_expressions]
    results += [_meets(rule, {"metadata.name": node.name}) for rule in term.match_fields]
    return bool(results) and all(results)


def _meets(rule: Requirement, labels: Mapping[str, str]) -> bool:
    value = labels.get(rule.key)
    match rule.operator:
        case "In":
            return value in rule.values
        case "NotIn":
            return value not in rule.values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
    bound = "".join(rule.values)
    if not (value and value.isdecimal() and bound.isdecimal()):
        return False
    match rule.operator:
        case "Gt":
            return int(value) > int(bound)
        case "Lt":
            return int(value) < int(bound)
    return False


def free_room(nodes: Sequence[Node], pods: Iterable[Pod]) -> Room:
    room = {node.name: dict(node.allocatable) for node in nodes}
    for pod in pods:
        if pod.node in room:
            _take(room[pod.node], pod, 1)
    return room


def place(pod: Pod, count: int, nodes: Sequence[Node], room: Room) -> int:
    """Take room for up to `count` of the pod, and say how many found some."""
    left = count
    for node in nodes:
        if left and not obstacle(pod, node):
            free = room[node.name]
            fitting = left
            for resource, amount in pod.requests.items():
                fitting = min(fitting, int(free.get(resource, 0) // amount))
            fitting = max(fitting, 0)  # a node can be overcommitted
            _take(free, pod, fitting)
            left -= fitting
    return count - left


def _take(free: dict[str, Decimal], pod: Pod, count: int) -> None:
    for resource, amount in pod.requests.items():
        free[resource] = free.get(resource, 0) - amount * count

"""An installed release, above the level of its pods."""

import re
from collections.abc import Iterator

from nimkit_doctor.checks import signatures
from nimkit_doctor.checks.signatures import Signature, explain
from nimkit_doctor.facts import Facts, Unknown, known, or_empty
from nimkit_doctor.objects import Autoscaler, Event, Workload
from nimkit_doctor.release import Release
from nimkit_doctor.report import Finding

_REFUSED = Signature("pod-rejected", "", "The API server refuses its pods", "Correct what the message names.")


def is_up(release: Release, facts: Facts) -> bool:
    server = release.server
    if not server or server.condition("ReplicaFailure"):
        return False
    if server.ready_replicas < release.replicas(server):
        return False
    return all(pod.ready or pod.finished or pod.component == "test" for pod in or_empty(facts.pods))


def workloads(release: Release, facts: Facts) -> Iterator[Finding]:
    if not release.server:
        yield Finding(
            "unknown",
            "No workload of the model server is to be seen: it is not made yet, or you may not list it.",
        )
    for workload in release.all(Workload):
        yield _workload(workload, release, facts)


def _workload(workload: Workload, release: Release, facts: Facts) -> Finding:
    subject = f"{workload.kind} {workload.name}"
    wanted, ready = release.replicas(workload), workload.ready_replicas
    if workload.condition("Complete"):
        return Finding("pass", f"{subject} is complete.")
    if failure := workload.condition("Failed"):
        return Finding("fail", f"{subject} has failed.", "Remove the cause, then upgrade.", failure.message)
    if refusal := _refusal(workload, release, facts):
        return explain(subject, refusal, signatures.ADMISSION, _REFUSED)
    if workload.kind == "Job":
        return Finding("warn", f"{subject} has not finished.")
    if not wanted:
        return Finding("warn", f"{subject} is scaled to zero.", "Raise `replicaCount`.")
    summary = f"{subject} has {ready} of {wanted} replica(s) ready."
    if stalled := workload.condition("Progressing", "False"):
        return Finding("fail", f"{summary} Its rollout has stalled.", evidence=stalled.message)
    if ready >= wanted:
        return Finding("pass", summary)
    if ready:
        return Finding("warn", summary)
    # A release that serves nothing fails, even while it loads, so that a script does not take it for usable.
    return Finding("fail", summary)


def _refusal(workload: Workload, release: Release, facts: Facts) -> str:
    """Why pods are missing. A Deployment keeps the reason in its status; the others, in events."""
    if workload.kind == "Deployment":
        failure = workload.condition("ReplicaFailure")
        return failure.message if failure else ""
    if isinstance(facts.events, Unknown) or isinstance(facts.pods, Unknown):
        return ""
    components = {template.component for template in workload.templates}
    pods = [pod for pod in facts.pods if pod.component in components]
    if len(pods) >= release.replicas(workload) * workload.group_size:
        return ""
    refusals = [event for event in facts.events if event.reason == "FailedCreate" and _is_about(event, workload)]
    if not refusals:
        return ""
    latest = max(refusals, key=lambda event: event.last_timestamp or facts.now)
    return latest.message


def _is_about(event: Event, workload: Workload) -> bool:
    if workload.kind == "LeaderWorkerSet":  # its pods are made by StatefulSets that are named after it
        return re.fullmatch(rf"{re.escape(workload.name)}(-\d+)?", event.about_name) is not None
    return event.about_uid == workload.uid


def autoscaler(release: Release, _: Facts) -> Iterator[Finding]:
    for scaler in release.all(Autoscaler):
        if blind := scaler.condition("ScalingActive", "False"):
            fix = "See that Prometheus scrapes /v1/metrics, and that an adapter serves the metric by this name."
            yield Finding("warn", "The autoscaler cannot read its metric.", fix, blind.message)
        elif scaler.condition("ScalingActive"):
            yield Finding("pass", "The autoscaler reads its metric.")


def probe(_: Release, facts: Facts) -> Iterator[Finding]:
    known(facts.pods)
    if (answer := known(facts.answer)) is None:
        raise Unknown("No server is ready to be probed.")
    if answer.error:
        yield Finding("fail", "The server is ready, but does not answer a request.", "Read its log.", answer.error)
    elif not answer.conclusive:
        raise Unknown(f"The server serves {answer.model}, but the probe could not tell what it enforces.")
    elif answer.mode in ("json_object", "prompt"):
        yield Finding(
            "warn",
            f"The server serves {answer.model}, but enforces no schema, however it is sent.",
            "The SDK still validates and repairs; other clients get unchecked text. See `nimkit probe`.",
        )
    else:
        yield Finding("pass", f"The server serves {answer.model}, and enforces a schema sent as {answer.mode}.")

"""`nimkit doctor`: will this release start on this cluster, and if it has not, why?

    manifests.py   rendered YAML ─┐
                                  ├─ Release + Facts ── checks/ ── Report
    gather.py      the cluster ───┘

Only `cluster` and `probe` do I/O, and they only read. The checks are pure functions.
"""

from nimkit_doctor.cluster import Cluster, ClusterError
from nimkit_doctor.examine import after_install, before_install
from nimkit_doctor.manifests import read_manifests
from nimkit_doctor.report import Finding, Report

__all__ = [
    "Cluster",
    "ClusterError",
    "Finding",
    "Report",
    "after_install",
    "before_install",
    "read_manifests",
]

"""Fault injection on the cluster. `campaign` runs a workload through each fault, then checks the invariants."""

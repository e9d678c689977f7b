groups:
  - name: occ
    rules:
      - alert: OccFleetStopped
        expr: max by (job) (occ_fleet_stopped) == 1
        labels: {severity: warning}
        annotations:
          summary: An object has failed on the operator's own change, so no other gets it. Read the ConfigMap OPERATOR-fleet.
      - alert: OccChangeRolledBack
        expr: sum by (job, kind) (increase(occ_rollbacks_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Pods have failed on a change, and are back on their last healthy files. Read the events named RolledBack.
      - alert: OccPassesFail
        expr: >
          sum by (job, kind) (rate(occ_passes_total{reason="Failed"}[15m]))
          / sum by (job, kind) (rate(occ_passes_total[15m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than a quarter of the passes end in an error. Read the operator's log.
      - alert: OccQueueStuck
        expr: max by (job, kind) (min_over_time(occ_queued_objects[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The queue never empties, so changes wait. Raise the concurrency, or add a shard.
      - alert: OccNoLeader
        expr: max by (job) (occ_leader) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica leads, so nothing is reconciled. Check the operator's rights on its Lease.
      - alert: OccNamespaceSkipped
        expr: sum by (job, state) (occ_namespaces{state=~"forbidden|failing"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The operator cannot work in a namespace that it should. Its log names the namespace and the cause.

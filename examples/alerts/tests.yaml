# For `promtool test rules`. Each alert is quiet at the first time, and fires at the second.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: OccFleetStopped
    interval: 1m
    input_series:
      - {series: 'occ_fleet_stopped{job="db"}', values: 0 0 1}
    alert_rule_test:
      - {alertname: OccFleetStopped, eval_time: 1m}
      - alertname: OccFleetStopped
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: db, severity: warning}
            exp_annotations:
              summary: An object has failed on the operator's own change, so no other gets it. Read the ConfigMap OPERATOR-fleet.
  - name: OccChangeRolledBack
    interval: 1m
    input_series:
      - {series: 'occ_rollbacks_total{job="db", kind="Db"}', values: 0 0 0 1}
    alert_rule_test:
      - {alertname: OccChangeRolledBack, eval_time: 2m}
      - alertname: OccChangeRolledBack
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: db, kind: Db, severity: warning}
            exp_annotations:
              summary: Pods have failed on a change, and are back on their last healthy files. Read the events named RolledBack.
  - name: OccPassesFail
    interval: 1m
    input_series:
      - {series: 'occ_passes_total{job="db", kind="Db", reason="Applied"}', values: 0+10x60}
      - {series: 'occ_passes_total{job="db", kind="Db", reason="Failed"}', values: 0+1x20 30+10x40}
    alert_rule_test:
      - {alertname: OccPassesFail, eval_time: 20m}
      - alertname: OccPassesFail
        eval_time: 55m
        exp_alerts:
          - exp_labels: {job: db, kind: Db, severity: warning}
            exp_annotations:
              summary: More than a quarter of the passes end in an error. Read the operator's log.
  - name: OccQueueStuck
    interval: 1m
    input_series:
      - {series: 'occ_queued_objects{job="db", kind="Db"}', values: 500+0x9 0 40+0x50}
    alert_rule_test:
      - {alertname: OccQueueStuck, eval_time: 24m}
      - alertname: OccQueueStuck
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: db, kind: Db, severity: warning}
            exp_annotations:
              summary: The queue never empties, so changes wait. Raise the concurrency, or add a shard.
  - name: OccNoLeader
    interval: 1m
    input_series:
      - {series: 'occ_leader{job="db", pod="a"}', values: 1+0x9 0+0x10}
      - {series: 'occ_leader{job="db", pod="b"}', values: 0+0x20}
    alert_rule_test:
      - {alertname: OccNoLeader, eval_time: 12m}
      - alertname: OccNoLeader
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: db, severity: critical}
            exp_annotations:
              summary: No replica leads, so nothing is reconciled. Check the operator's rights on its Lease.
  - name: OccNamespaceSkipped
    interval: 1m
    input_series:
      - {series: 'occ_namespaces{job="db", state="ready"}', values: 5+0x40}
      - {series: 'occ_namespaces{job="db", state="forbidden"}', values: 0+0x19 1+0x20}
    alert_rule_test:
      - {alertname: OccNamespaceSkipped, eval_time: 30m}
      - alertname: OccNamespaceSkipped
        eval_time: 36m
        exp_alerts:
          - exp_labels: {job: db, state: forbidden, severity: warning}
            exp_annotations:
              summary: The operator cannot work in a namespace that it should. Its log names the namespace and the cause.

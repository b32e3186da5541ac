# Used by the chart and by Compose. Each alert has an entry under its name in docs/metrics.md.
groups:
  - name: clawherd
    rules:
      - alert: ClawherdDown
        expr: up{job="clawherd"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "clawherd on {{ $labels.instance }} does not answer."
          runbook: docs/metrics.md#clawherddown
      - alert: ClawherdEngineDown
        expr: clawherd_engine_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The container engine of {{ $labels.instance }} does not answer."
          runbook: docs/metrics.md#clawherdenginedown
      - alert: ClawherdConfigInvalid
        expr: clawherd_config_valid == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The config of {{ $labels.instance }} is invalid; the last good one stays in force."
          runbook: docs/metrics.md#clawherdconfiginvalid
      - alert: ClawherdConditionFalse
        expr: clawherd_condition{type!~"ConfigValid|EngineUp"} == 0 unless ignoring (type) clawherd_engine_up == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.type }} is false on {{ $labels.instance }}."
          runbook: docs/metrics.md#clawherdconditionfalse
      - alert: ClawherdStalled
        expr: time() - clawherd_last_success_timestamp_seconds > 900 unless clawherd_engine_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "clawherd on {{ $labels.instance }} has made no full pass for 15 minutes."
          runbook: docs/metrics.md#clawherdstalled
      - alert: ClawherdSandboxFailed
        expr: clawherd_sandboxes{phase="Failed"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Sandboxes on {{ $labels.instance }} cannot be built or started."
          runbook: docs/metrics.md#clawherdsandboxfailed
      - alert: ClawherdRebuildStuck
        expr: clawherd_rebuild_pending_oldest_seconds > 2 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A sandbox on {{ $labels.instance }} has run with old settings for over 2 hours."
          runbook: docs/metrics.md#clawherdrebuildstuck
      - alert: ClawherdQueueBacklog
        expr: min_over_time(clawherd_queue_depth[5m]) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The work queue of {{ $labels.instance }} does not drain."
          runbook: docs/metrics.md#clawherdqueuebacklog
      - alert: ClawherdEngineSlow
        expr: |-
          histogram_quantile(0.9, sum without (call) (
            rate(clawherd_engine_call_duration_seconds_bucket{call=~"list|inspect"}[10m]))) > 2.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The container engine of {{ $labels.instance }} answers slowly."
          runbook: docs/metrics.md#clawherdengineslow
      - alert: ClawherdSandboxesRestarting
        expr: increase(clawherd_container_restarts_total[10m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Sandboxes on {{ $labels.instance }} keep stopping."
          runbook: docs/metrics.md#clawherdsandboxesrestarting
      - alert: ClawherdOutOfMemory
        expr: increase(clawherd_oom_kills_total[15m]) > 0
        labels: {severity: info}
        annotations:
          summary: "A process in a sandbox on {{ $labels.instance }} was killed for lack of memory."
          runbook: docs/metrics.md#clawherdoutofmemory
      - alert: ClawherdLeftoverProcess
        expr: clawherd_leftover_process_oldest_seconds > 24 * 3600
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "A process on {{ $labels.instance }} has outlived its turn by a day."
          runbook: docs/metrics.md#clawherdleftoverprocess
      - alert: ClawherdLimitReached
        expr: clawherd_sandboxes_over_limit > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "maxSandboxes keeps {{ $labels.instance }} from building sandboxes ahead of need."
          runbook: docs/metrics.md#clawherdlimitreached
      - alert: ClawherdReclaimableDisk
        expr: clawherd_reclaimable_bytes > 5 * 1024 ^ 3
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Unused sandbox folders on {{ $labels.instance }} hold over 5 GiB."
          runbook: docs/metrics.md#clawherdreclaimabledisk

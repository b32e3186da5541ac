# For `promtool test rules`. Each alert stays silent at first, then fires for the instance "bad" and no other.
rule_files: [../../charts/clawherd/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: one missed scrape, and other jobs, are not an outage
    interval: 1m
    input_series:
      - series: up{job="clawherd", instance="bad"}
        values: 1 0x10
      - series: up{job="clawherd", instance="good"}
        values: 1 0 1x9
      - series: up{job="node", instance="other"}
        values: 0x11
    alert_rule_test:
      - {alertname: ClawherdDown, eval_time: 5m}
      - alertname: ClawherdDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: clawherd, instance: bad, severity: critical}
            exp_annotations:
              summary: clawherd on bad does not answer.
              runbook: docs/metrics.md#clawherddown

  - name: an engine that restarts is not down
    interval: 1m
    input_series:
      - series: clawherd_engine_up{job="clawherd", instance="bad"}
        values: 1 0x5
      - series: clawherd_engine_up{job="clawherd", instance="good"}
        values: 1 0 1x4
    alert_rule_test:
      - {alertname: ClawherdEngineDown, eval_time: 2m}
      - alertname: ClawherdEngineDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {job: clawherd, instance: bad, severity: critical}
            exp_annotations:
              summary: The container engine of bad does not answer.
              runbook: docs/metrics.md#clawherdenginedown

  - name: a typo that is mended at once is not reported
    interval: 1m
    input_series:
      - series: clawherd_config_valid{job="clawherd", instance="bad"}
        values: 1 0x10
      - series: clawherd_config_valid{job="clawherd", instance="good"}
        values: 1 0 0 1x8
    alert_rule_test:
      - {alertname: ClawherdConfigInvalid, eval_time: 5m}
      - alertname: ClawherdConfigInvalid
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: clawherd, instance: bad, severity: warning}
            exp_annotations:
              summary: The config of bad is invalid; the last good one stays in force.
              runbook: docs/metrics.md#clawherdconfiginvalid

  - name: what has an alert of its own, or follows from a dead engine, is not reported twice
    interval: 1m
    input_series:
      - series: clawherd_condition{job="clawherd", instance="bad", type="HashVerified"}
        values: 0x20
      - series: clawherd_condition{job="clawherd", instance="bad", type="ConfigValid"}
        values: 0x20
      - series: clawherd_condition{job="clawherd", instance="good", type="GatewayKnown"}
        values: 0x20
      - series: clawherd_engine_up{job="clawherd", instance="bad"}
        values: 1x20
      - series: clawherd_engine_up{job="clawherd", instance="good"}
        values: 0x20
    alert_rule_test:
      - {alertname: ClawherdConditionFalse, eval_time: 14m}
      - alertname: ClawherdConditionFalse
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: clawherd, instance: bad, type: HashVerified, severity: warning}
            exp_annotations:
              summary: HashVerified is false on bad.
              runbook: docs/metrics.md#clawherdconditionfalse

  - name: passes have stopped, although the engine answers
    interval: 1m
    input_series:
      - series: clawherd_last_success_timestamp_seconds{job="clawherd", instance="bad"}
        values: 60x30
      - series: clawherd_last_success_timestamp_seconds{job="clawherd", instance="good"}
        values: 0+60x30
      - series: clawherd_last_success_timestamp_seconds{job="clawherd", instance="engineless"}
        values: 60x30
      - series: clawherd_engine_up{job="clawherd", instance="engineless"}
        values: 0x30
    alert_rule_test:
      - {alertname: ClawherdStalled, eval_time: 20m}
      - alertname: ClawherdStalled
        eval_time: 23m
        exp_alerts:
          - exp_labels: {job: clawherd, instance: bad, severity: warning}
            exp_annotations:
              summary: clawherd on bad has made no full pass for 15 minutes.
              runbook: docs/metrics.md#clawherdstalled

  - name: a failure that a retry mends is not reported
    interval: 1m
    input_series:
      - series: clawherd_sandboxes{job="clawherd", instance="bad", phase="Failed"}
        values: 1x15
      - series: clawherd_sandboxes{job="clawherd", instance="good", phase="Failed"}
        values: 1x3 0x11
      - series: clawherd_sandboxes{job="clawherd", instance="good", phase="Ready"}
        values: 9x15
    alert_rule_test:
      - {alertname: ClawherdSandboxFailed, eval_time: 9m}
      - alertname: ClawherdSandboxFailed
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: clawherd, instance: bad, phase: Failed, severity: warning}
            exp_annotations:
              summary: Sandboxes on bad cannot be built or started.
              runbook: docs/metrics.md#clawherdsandboxfailed

  - name: rebuilds may wait for an hour
    interval: 1m
    input_series:
      - series: clawherd_rebuild_pending_oldest_seconds{job="clawherd", instance="bad"}
        values: 0+60x130
      - series: clawherd_rebuild_pending_oldest_seconds{job="clawherd", instance="good"}
        values: 3600x130
    alert_rule_test:
      - {alertname: ClawherdRebuildStuck, eval_time: 2h}
      - alertname: ClawherdRebuildStuck
        eval_time: 2h8m
        exp_alerts:
          - exp_labels: {job: clawherd, instance: bad, severity: warning}
            exp_annotations:
              summary: A sandbox on bad has run with old settings for over 2 hours.
              runbook: docs/metrics.md#clawherdrebuildstuck

  - name: a burst is not a backlog
    interval: 1m
    input_series:
      - series: clawherd_queue_depth{job="clawherd", instance="bad"}
        values: 50x20
      - series: clawherd_queue_depth{job="clawherd", instance="good"}
        values: 50x8 0 50x10
    alert_rule_test:
      - {alertname: ClawherdQueueBacklog, eval_time: 14m}
      - alertname: ClawherdQueueBacklog
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: clawherd, instance: bad, severity: warning}
            exp_annotations:
              summary: The work queue of bad does not drain.
              runbook: docs/metrics.md#clawherdqueuebacklog

  - name: pulls are slow by nature
    interval: 1m
    input_series:
      - series: clawherd_engine_call_duration_seconds_bucket{job="clawherd", instance="bad", call="list", le="2.5"}
        values: 0x30
      - series: clawherd_engine_call_duration_seconds_bucket{job="clawherd", instance="bad", call="list", le="10"}
        values: 0+10x30
      - series: clawherd_engine_call_duration_seconds_bucket{job="clawherd", instance="bad", call="list", le="+Inf"}
        values: 0+10x30
      - series: clawherd_engine_call_duration_seconds_bucket{job="clawherd", instance="good", call="list", le="2.5"}
        values: 0+10x30
      - series: clawherd_engine_call_duration_seconds_bucket{job="clawherd", instance="good", call="list", le="10"}
        values: 0+10x30
      - series: clawherd_engine_call_duration_seconds_bucket{job="clawherd", instance="good", call="list", le="+Inf"}
        values: 0+10x30
      - series: clawherd_engine_call_duration_seconds_bucket{job="clawherd", instance="good", call="pull", le="2.5"}
        values: 0x30
      - series: clawherd_engine_call_duration_seconds_bucket{job="clawherd", instance="good", call="pull", le="10"}
        values: 0+10x30
      - series: clawherd_engine_call_duration_seconds_bucket{job="clawherd", instance="good", call="pull", le="+Inf"}
        values: 0+10x30
    alert_rule_test:
      - {alertname: ClawherdEngineSlow, eval_time: 15m}
      - alertname: ClawherdEngineSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: clawherd, instance: bad, severity: warning}
            exp_annotations:
              summary: The container engine of bad answers slowly.
              runbook: docs/metrics.md#clawherdengineslow

  - name: one restart of every sandbox is a reboot
    interval: 1m
    input_series:
      - series: clawherd_container_restarts_total{job="clawherd", instance="bad"}
        values: 0+1x40
      - series: clawherd_container_restarts_total{job="clawherd", instance="good"}
        values: 0 50x39
    alert_rule_test:
      - {alertname: ClawherdSandboxesRestarting, eval_time: 29m}
      - alertname: ClawherdSandboxesRestarting
        eval_time: 33m
        exp_alerts:
          - exp_labels: {job: clawherd, instance: bad, severity: warning}
            exp_annotations:
              summary: Sandboxes on bad keep stopping.
              runbook: docs/metrics.md#clawherdsandboxesrestarting

  - name: old kills are forgotten
    interval: 1m
    input_series:
      - series: clawherd_oom_kills_total{job="clawherd", instance="bad"}
        values: 3x20 4x5
      - series: clawherd_oom_kills_total{job="clawherd", instance="good"}
        values: 3x26
    alert_rule_test:
      - {alertname: ClawherdOutOfMemory, eval_time: 20m}
      - alertname: ClawherdOutOfMemory
        eval_time: 22m
        exp_alerts:
          - exp_labels: {job: clawherd, instance: bad, severity: info}
            exp_annotations:
              summary: A process in a sandbox on bad was killed for lack of memory.
              runbook: docs/metrics.md#clawherdoutofmemory

  - name: a process may run for hours
    interval: 1m
    input_series:
      - series: clawherd_leftover_process_oldest_seconds{job="clawherd", instance="bad"}
        values: 86400+60x10
      - series: clawherd_leftover_process_oldest_seconds{job="clawherd", instance="good"}
        values: 7200+60x10
    alert_rule_test:
      - {alertname: ClawherdLeftoverProcess, eval_time: 5m}
      - alertname: ClawherdLeftoverProcess
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: clawherd, instance: bad, severity: info}
            exp_annotations:
              summary: A process on bad has outlived its turn by a day.
              runbook: docs/metrics.md#clawherdleftoverprocess

  - name: a busy half hour is not reported
    interval: 1m
    input_series:
      - series: clawherd_sandboxes_over_limit{job="clawherd", instance="bad"}
        values: 4x65
      - series: clawherd_sandboxes_over_limit{job="clawherd", instance="good"}
        values: 4x30 0x34
    alert_rule_test:
      - {alertname: ClawherdLimitReached, eval_time: 59m}
      - alertname: ClawherdLimitReached
        eval_time: 61m
        exp_alerts:
          - exp_labels: {job: clawherd, instance: bad, severity: info}
            exp_annotations:
              summary: maxSandboxes keeps bad from building sandboxes ahead of need.
              runbook: docs/metrics.md#clawherdlimitreached

  - name: a gigabyte is not worth a message
    interval: 1m
    input_series:
      - series: clawherd_reclaimable_bytes{job="clawherd", instance="bad"}
        values: 6000000000x65
      - series: clawherd_reclaimable_bytes{job="clawherd", instance="good"}
        values: 1000000000x65
    alert_rule_test:
      - {alertname: ClawherdReclaimableDisk, eval_time: 59m}
      - alertname: ClawherdReclaimableDisk
        eval_time: 61m
        exp_alerts:
          - exp_labels: {job: clawherd, instance: bad, severity: info}
            exp_annotations:
              summary: Unused sandbox folders on bad hold over 5 GiB.
              runbook: docs/metrics.md#clawherdreclaimabledisk

# Alerting rules on fabricwatch's /metrics, for a scrape job named "fabricwatch" and an interval of up to a minute.
# Test a change with: promtool test rules rules.test.yml
groups:
  # The server cannot report these about itself, so load this group even if it sends its own alerts.
  - name: fabricwatch-server
    rules:
      - alert: FabricwatchDown
        expr: up{job="fabricwatch"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "fabricwatch at {{ $labels.instance }} cannot be scraped, so faults may go unreported."

      - alert: FabricwatchNotScraped
        expr: absent(up{job="fabricwatch"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus has no target in the job fabricwatch."

      - alert: FabricwatchNoLeader
        expr: max without (instance) (fabricwatch_lease_held) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No fabricwatch server holds the lease, so no alert is evaluated."

      - alert: FabricwatchRefusingReadings
        expr: rate(fabricwatch_batches_total{result="refused"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is overloaded or cannot write, and agents are spooling their readings."

      - alert: FabricwatchBehind
        expr: fabricwatch_journal_lag_commits > 100
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is {{ $value }} commits behind its database, so what it shows is old."

      - alert: FabricwatchDutyFailing
        expr: rate(fabricwatch_duty_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps failing to {{ $labels.duty }}; its log says why."

      - alert: FabricwatchDeliveryStuck
        expr: max without (instance) (fabricwatch_delivery_wait_seconds) > 600
        labels: {severity: critical}
        annotations:
          summary: "A notification has waited {{ $value | humanizeDuration }} for its receiver."

      - alert: FabricwatchReloadFailed
        expr: fabricwatch_config_last_reload_successful == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs on its old settings; fabricwatch check-config names the fault."

      - alert: FabricwatchAgentsLosingData
        expr: sum without (instance) (increase(fabricwatch_agent_losses_total{what!="traffic"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Agents could not keep some of their {{ $labels.what }}; the overview lists which."

  # The server has rules of its own for these faults. Load this group if it has no receiver.
  # Servers that share a database show the same fabric, hence "max without (instance)".
  - name: fabricwatch-fabric
    rules:
      - alert: FabricLinkDown
        expr: max without (instance, health) (fabricwatch_link_faulty{health="down"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.link }} is down."

      - alert: FabricLinkDegraded
        expr: max without (instance, health) (fabricwatch_link_faulty{health="degraded"})
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.link }} has errors, is flapping, is slow or is configured unlike its peers."

      - alert: FabricCableAtRisk
        expr: max without (instance) (fabricwatch_link_at_risk) unless ignoring (health) max without (instance) (fabricwatch_link_faulty)
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "The cable of {{ $labels.link }} is at risk. Its page says what to do."

      - alert: FabricLinksBlind
        expr: max without (instance) (fabricwatch_links_blind) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Links with a saturated error counter, which hides errors until it is cleared: {{ $value }}."

      - alert: FabricPauseStorm
        expr: max without (instance) (fabricwatch_ports_paused) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Ports in a pause storm: {{ $value }}. fabricwatch incidents lists them."

      # One alert for all hosts, and late enough for a reboot to pass.
      - alert: FabricAgentsSilent
        expr: max without (instance, state) (fabricwatch_hosts{state="silent"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Hosts whose agent is silent: {{ $value }}. fabricwatch status lists them."

      - alert: FabricSweepFailing
        expr: max without (instance) (fabricwatch_sweep_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} is silent or cannot read its subnet, so switches go unwatched."

      # A host's series begins with its first event, which increase() would miss. A series that is new, or has
      # been reset by a restart, counts in full, unless Prometheus itself was not scraping.
      - record: fabricwatch:async_events:rise2m
        expr: |
          max without (instance) (
            fabricwatch_async_events_total - fabricwatch_async_events_total offset 2m >= 0
            or
            fabricwatch_async_events_total and on (job, instance) up offset 2m == 1
          )

      - alert: FabricQpErrors
        expr: |
          sum without (event) (
            fabricwatch:async_events:rise2m{event=~"IBV_EVENT_(QP_FATAL|QP_REQ_ERR|QP_ACCESS_ERR|CQ_ERR|SRQ_ERR)"}
          ) >= 10
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} had {{ $value }} queue errors in two minutes."

      - alert: FabricAdapterFatal
        expr: sum without (event) (fabricwatch:async_events:rise2m{event="IBV_EVENT_DEVICE_FATAL"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "An adapter of {{ $labels.host }} had a fatal error."

      - alert: FabricJobFailed
        expr: |
          max without (instance) (fabricwatch_jobs{verdict=~"fabric|node"} - min_over_time(fabricwatch_jobs[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Jobs given the verdict {{ $labels.verdict }} in 15 minutes: {{ $value }}. fabricwatch jobs lists them."

      - alert: FabricJobStalled
        expr: max without (instance) (fabricwatch_jobs_stalled) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Stalled jobs: {{ $value }}. fabricwatch jobs --state stalled lists them."

      - alert: FabricJobHung
        expr: max without (instance) (fabricwatch_jobs_hung) > 0
        labels: {severity: info}
        annotations:
          summary: "Hung jobs: {{ $value }}. fabricwatch jobs --state hung lists them."

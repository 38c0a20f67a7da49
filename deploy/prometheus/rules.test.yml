# promtool test rules rules.test.yml
rule_files: [rules.yml]

tests:
  - name: a dead server fires, and one missed scrape does not
    interval: 1m
    input_series:
      - {series: 'up{job="fabricwatch", instance="a"}', values: 1 0 1 0x9}
      - {series: 'up{job="node", instance="n1"}', values: 0x12}
    alert_rule_test:
      - {eval_time: 1m, alertname: FabricwatchDown, exp_alerts: []}
      - eval_time: 5m
        alertname: FabricwatchDown
        exp_alerts:
          - exp_labels: {job: fabricwatch, instance: a, severity: critical}
            exp_annotations: {summary: "fabricwatch at a cannot be scraped, so faults may go unreported."}
      - {eval_time: 10m, alertname: FabricwatchNotScraped, exp_alerts: []}

  - name: a misnamed scrape job is noticed
    interval: 1m
    input_series:
      - {series: 'up{job="fabric", instance="a"}', values: 1x9}
    alert_rule_test:
      - eval_time: 6m
        alertname: FabricwatchNotScraped
        exp_alerts:
          - exp_labels: {job: fabricwatch, severity: critical}
            exp_annotations: {summary: "Prometheus has no target in the job fabricwatch."}

  - name: one leader is enough
    interval: 1m
    input_series:
      - {series: 'fabricwatch_lease_held{job="fabricwatch", instance="a"}', values: 1x4 0x5}
      - {series: 'fabricwatch_lease_held{job="fabricwatch", instance="b"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: FabricwatchNoLeader, exp_alerts: []}
      - eval_time: 8m
        alertname: FabricwatchNoLeader
        exp_alerts:
          - exp_labels: {job: fabricwatch, severity: critical}
            exp_annotations: {summary: "No fabricwatch server holds the lease, so no alert is evaluated."}

  - name: lasting trouble in a server fires, and a hiccup in another does not
    interval: 1m
    input_series:
      - {series: 'fabricwatch_batches_total{job="fabricwatch", instance="a", result="refused"}', values: 0+5x15}
      - {series: 'fabricwatch_batches_total{job="fabricwatch", instance="b", result="refused"}', values: 0 9x14}
      - {series: 'fabricwatch_batches_total{job="fabricwatch", instance="b", result="stored"}', values: 0+5x15}
      - {series: 'fabricwatch_duty_failures_total{job="fabricwatch", instance="a", duty="write a checkpoint"}', values: 0+1x15}
      - {series: 'fabricwatch_duty_failures_total{job="fabricwatch", instance="b", duty="write a checkpoint"}', values: 0 1x14}
      - {series: 'fabricwatch_journal_lag_commits{job="fabricwatch", instance="a"}', values: 500x15}
      - {series: 'fabricwatch_journal_lag_commits{job="fabricwatch", instance="b"}', values: 3x10 500x4}
      - {series: 'fabricwatch_config_last_reload_successful{job="fabricwatch", instance="a"}', values: 1 0x14}
      - {series: 'fabricwatch_config_last_reload_successful{job="fabricwatch", instance="b"}', values: 0 1x14}
    alert_rule_test:
      - eval_time: 12m
        alertname: FabricwatchRefusingReadings
        exp_alerts:
          - exp_labels: {job: fabricwatch, instance: a, result: refused, severity: warning}
            exp_annotations: {summary: "a is overloaded or cannot write, and agents are spooling their readings."}
      - eval_time: 12m
        alertname: FabricwatchDutyFailing
        exp_alerts:
          - exp_labels: {job: fabricwatch, instance: a, duty: write a checkpoint, severity: warning}
            exp_annotations: {summary: "a keeps failing to write a checkpoint; its log says why."}
      - eval_time: 12m
        alertname: FabricwatchBehind
        exp_alerts:
          - exp_labels: {job: fabricwatch, instance: a, severity: warning}
            exp_annotations: {summary: "a is 500 commits behind its database, so what it shows is old."}
      - eval_time: 12m
        alertname: FabricwatchReloadFailed
        exp_alerts:
          - exp_labels: {job: fabricwatch, instance: a, severity: warning}
            exp_annotations: {summary: "a runs on its old settings; fabricwatch check-config names the fault."}

  - name: a notification that waits, and evidence that is lost
    interval: 1m
    input_series:
      - {series: 'fabricwatch_delivery_wait_seconds{job="fabricwatch", instance="a"}', values: 0+60x12}
      - {series: 'fabricwatch_agent_losses_total{job="fabricwatch", instance="a", what="events"}', values: 0x5 3x6}
      - {series: 'fabricwatch_agent_losses_total{job="fabricwatch", instance="a", what="traffic"}', values: 0+9x12}
    alert_rule_test:
      - {eval_time: 10m, alertname: FabricwatchDeliveryStuck, exp_alerts: []}
      - eval_time: 11m
        alertname: FabricwatchDeliveryStuck
        exp_alerts:
          - exp_labels: {job: fabricwatch, severity: critical}
            exp_annotations: {summary: "A notification has waited 11m 0s for its receiver."}
      - {eval_time: 5m, alertname: FabricwatchAgentsLosingData, exp_alerts: []}
      - eval_time: 7m
        alertname: FabricwatchAgentsLosingData
        exp_alerts:
          - exp_labels: {job: fabricwatch, what: events, severity: warning}
            exp_annotations: {summary: "Agents could not keep some of their events; the overview lists which."}

  - name: a link that two servers show is one alert, and is degraded once it is back
    interval: 1m
    input_series:
      - {series: 'fabricwatch_link_faulty{job="fabricwatch", instance="a", link="n1", health="down"}', values: 1x2 stale}
      - {series: 'fabricwatch_link_faulty{job="fabricwatch", instance="b", link="n1", health="down"}', values: 1x2 stale}
      - {series: 'fabricwatch_link_faulty{job="fabricwatch", instance="a", link="n1", health="degraded"}', values: _x3 1x3}
    alert_rule_test:
      - eval_time: 2m
        alertname: FabricLinkDown
        exp_alerts:
          - exp_labels: {job: fabricwatch, link: n1, severity: critical}
            exp_annotations: {summary: "n1 is down."}
      - {eval_time: 2m, alertname: FabricLinkDegraded, exp_alerts: []}
      - {eval_time: 5m, alertname: FabricLinkDown, exp_alerts: []}
      - eval_time: 5m
        alertname: FabricLinkDegraded
        exp_alerts:
          - exp_labels: {job: fabricwatch, link: n1, severity: warning}
            exp_annotations: {summary: "n1 has errors, is flapping, is slow or is configured unlike its peers."}

  - name: a reboot is no alert, and 500 silent hosts are one
    interval: 1m
    input_series:
      - {series: 'fabricwatch_hosts{job="fabricwatch", instance="a", state="silent"}', values: 1x10 0 500x20}
      - {series: 'fabricwatch_hosts{job="fabricwatch", instance="a", state="no_agent"}', values: 7x32}
    alert_rule_test:
      - {eval_time: 10m, alertname: FabricAgentsSilent, exp_alerts: []}
      - {eval_time: 20m, alertname: FabricAgentsSilent, exp_alerts: []}
      - eval_time: 30m
        alertname: FabricAgentsSilent
        exp_alerts:
          - exp_labels: {job: fabricwatch, severity: warning}
            exp_annotations: {summary: "Hosts whose agent is silent: 500. fabricwatch status lists them."}

  - name: what cannot be seen
    interval: 1m
    input_series:
      - {series: 'fabricwatch_sweep_up{job="fabricwatch", instance="a", host="n1.sweep"}', values: 1x3 0x9}
      - {series: 'fabricwatch_links_blind{job="fabricwatch", instance="a"}', values: 2x62}
    alert_rule_test:
      - {eval_time: 7m, alertname: FabricSweepFailing, exp_alerts: []}
      - eval_time: 10m
        alertname: FabricSweepFailing
        exp_alerts:
          - exp_labels: {job: fabricwatch, host: n1.sweep, severity: warning}
            exp_annotations: {summary: "n1.sweep is silent or cannot read its subnet, so switches go unwatched."}
      - {eval_time: 30m, alertname: FabricLinksBlind, exp_alerts: []}
      - eval_time: 61m
        alertname: FabricLinksBlind
        exp_alerts:
          - exp_labels: {job: fabricwatch, severity: info}
            exp_annotations: {summary: "Links with a saturated error counter, which hides errors until it is cleared: 2."}

  - name: first events count, and so do those after a restart, but not those from before Prometheus looked
    interval: 1m
    input_series:
      - {series: 'up{job="fabricwatch", instance="a"}', values: 1x12}
      - {series: 'fabricwatch_async_events_total{job="fabricwatch", instance="a", host="n1", event="IBV_EVENT_QP_FATAL"}', values: _x4 6x8}
      - {series: 'fabricwatch_async_events_total{job="fabricwatch", instance="a", host="n1", event="IBV_EVENT_CQ_ERR"}', values: _x4 6x8}
      - {series: 'fabricwatch_async_events_total{job="fabricwatch", instance="a", host="n2", event="IBV_EVENT_QP_FATAL"}', values: 90x8 11x3}
      - {series: 'fabricwatch_async_events_total{job="fabricwatch", instance="a", host="n3", event="IBV_EVENT_PORT_ACTIVE"}', values: 0+50x12}
      - {series: 'fabricwatch_async_events_total{job="fabricwatch", instance="a", host="n3", event="IBV_EVENT_QP_FATAL"}', values: 0+4x12}
      - {series: 'fabricwatch_async_events_total{job="fabricwatch", instance="a", host="n4", event="IBV_EVENT_DEVICE_FATAL"}', values: _x4 1x8}
    alert_rule_test:
      - {eval_time: 1m, alertname: FabricQpErrors, exp_alerts: []}
      - eval_time: 4m
        alertname: FabricQpErrors
        exp_alerts:
          - exp_labels: {job: fabricwatch, host: n1, severity: warning}
            exp_annotations: {summary: "n1 had 12 queue errors in two minutes."}
      - {eval_time: 7m, alertname: FabricQpErrors, exp_alerts: []}
      - eval_time: 9m
        alertname: FabricQpErrors
        exp_alerts:
          - exp_labels: {job: fabricwatch, host: n2, severity: warning}
            exp_annotations: {summary: "n2 had 11 queue errors in two minutes."}
      - eval_time: 4m
        alertname: FabricAdapterFatal
        exp_alerts:
          - exp_labels: {job: fabricwatch, host: n4, severity: critical}
            exp_annotations: {summary: "An adapter of n4 had a fatal error."}
      - {eval_time: 7m, alertname: FabricAdapterFatal, exp_alerts: []}

  - name: old verdicts and an application's bug wake nobody
    interval: 1m
    input_series:
      - {series: 'fabricwatch_jobs{job="fabricwatch", instance="a", verdict="fabric"}', values: 40x4 42x20}
      - {series: 'fabricwatch_jobs{job="fabricwatch", instance="a", verdict="application"}', values: 0+3x25}
      - {series: 'fabricwatch_jobs_stalled{job="fabricwatch", instance="a"}', values: 0x2 1x9}
    alert_rule_test:
      - {eval_time: 4m, alertname: FabricJobFailed, exp_alerts: []}
      - eval_time: 6m
        alertname: FabricJobFailed
        exp_alerts:
          - exp_labels: {job: fabricwatch, verdict: fabric, severity: critical}
            exp_annotations: {summary: "Jobs given the verdict fabric in 15 minutes: 2. fabricwatch jobs lists them."}
      - {eval_time: 22m, alertname: FabricJobFailed, exp_alerts: []}
      - {eval_time: 6m, alertname: FabricJobStalled, exp_alerts: []}
      - eval_time: 9m
        alertname: FabricJobStalled
        exp_alerts:
          - exp_labels: {job: fabricwatch, severity: warning}
            exp_annotations: {summary: "Stalled jobs: 1. fabricwatch jobs --state stalled lists them."}

  - name: a cable at risk is noted, unless its link is already faulty
    interval: 1m
    input_series:
      - {series: 'fabricwatch_link_at_risk{job="fabricwatch", instance="a", link="worn", id="1"}', values: 1x12}
      - {series: 'fabricwatch_link_at_risk{job="fabricwatch", instance="a", link="bad", id="2"}', values: 1x12}
      - {series: 'fabricwatch_link_faulty{job="fabricwatch", instance="a", link="bad", id="2", health="degraded"}', values: 1x12}
    alert_rule_test:
      - {eval_time: 9m, alertname: FabricCableAtRisk, exp_alerts: []}
      - eval_time: 11m
        alertname: FabricCableAtRisk
        exp_alerts:
          - exp_labels: {job: fabricwatch, severity: info, link: worn, id: "1"}
            exp_annotations: {summary: "The cable of worn is at risk. Its page says what to do."}

  - name: a pause storm that lasts is a warning, and a hung job wakes nobody
    interval: 1m
    input_series:
      - {series: 'fabricwatch_ports_paused{job="fabricwatch", instance="a"}', values: 0 1 0 3x5}
      - {series: 'fabricwatch_jobs_hung{job="fabricwatch", instance="a"}', values: 0x2 1x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: FabricPauseStorm, exp_alerts: []}
      - eval_time: 6m
        alertname: FabricPauseStorm
        exp_alerts:
          - exp_labels: {job: fabricwatch, severity: warning}
            exp_annotations: {summary: "Ports in a pause storm: 3. fabricwatch incidents lists them."}
      - eval_time: 4m
        alertname: FabricJobHung
        exp_alerts:
          - exp_labels: {job: fabricwatch, severity: info}
            exp_annotations: {summary: "Hung jobs: 1. fabricwatch jobs --state hung lists them."}

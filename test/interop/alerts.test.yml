# For `promtool test rules`. Each case has one series that must fire, among others that must not.
rule_files: [../../ops/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a flood, but neither steady load nor a small site's good minute
    interval: 1m
    input_series:
      - series: edgetally_http_requests_total{domain="flooded",status="200"}
        values: 0+300x80 30000+6000x10
      - series: edgetally_http_requests_total{domain="busy",status="200"}
        values: 0+60000x91
      - series: edgetally_http_requests_total{domain="small",status="200"}
        values: 0+1x80 180+100x10
    alert_rule_test:
      - { alertname: EdgetallyFlood, eval_time: 80m, exp_alerts: [] }
      - alertname: EdgetallyFlood
        eval_time: 88m
        exp_alerts:
          - exp_labels: { domain: flooded, severity: warning }
            exp_annotations:
              summary: "flooded has over five times its usual traffic. See who: edgetally changes flooded"

  - name: server errors, but neither client errors nor a stray failure
    interval: 1m
    input_series:
      - series: edgetally_http_requests_total{domain="broken",status="200"}
        values: 0+540x20
      - series: edgetally_http_requests_total{domain="broken",status="502"}
        values: 0+60x20
      - series: edgetally_http_requests_total{domain="scanned",status="404"}
        values: 0+600x20
      - series: edgetally_http_requests_total{domain="idle",status="500"}
        values: 0+1x20
    alert_rule_test:
      - alertname: EdgetallyServerErrors
        eval_time: 15m
        exp_alerts:
          - exp_labels: { domain: broken, severity: critical }
            exp_annotations:
              summary: "broken answers 10% of requests with 5xx. See where: edgetally top broken path --status 5xx --window 15m"

  - name: a shipper that stopped, but neither a live one nor a single upload
    interval: 1m
    input_series:
      - series: edgetally_ingest_last_batch_timestamp_seconds{source="stopped"}
        values: 0+60x30 1800x30
      - series: edgetally_ingest_last_batch_timestamp_seconds{source="live"}
        values: 0+60x61
      - series: edgetally_ingest_last_batch_timestamp_seconds{source="once"}
        values: 60x61
    alert_rule_test:
      - { alertname: EdgetallyShipperSilent, eval_time: 40m, exp_alerts: [] }
      - alertname: EdgetallyShipperSilent
        eval_time: 50m
        exp_alerts:
          - exp_labels: { source: stopped, severity: critical }
            exp_annotations:
              summary: "The source stopped has had no logs for 15 minutes."

  - name: many refused lines, but not a few
    interval: 1m
    input_series:
      - series: edgetally_ingest_lines_total{source="changed",result="rejected"}
        values: 0+50x40
      - series: edgetally_ingest_lines_total{source="changed",result="accepted"}
        values: 0+50x40
      - series: edgetally_ingest_lines_total{source="fine",result="rejected"}
        values: 0+1x40
      - series: edgetally_ingest_lines_total{source="fine",result="accepted"}
        values: 0+500x40
    alert_rule_test:
      - alertname: EdgetallyLinesRefused
        eval_time: 30m
        exp_alerts:
          - exp_labels: { source: changed, severity: warning }
            exp_annotations:
              summary: "The source changed refuses 50% of its lines."

  - name: a sink that falls behind
    interval: 1m
    input_series:
      - series: edgetally_sink_lag_seconds{source="cdn",sink="siem"}
        values: 0+60x30
      - series: edgetally_sink_lag_seconds{source="cdn",sink="archive"}
        values: 20x30
    alert_rule_test:
      - { alertname: EdgetallySinkLagging, eval_time: 12m, exp_alerts: [] }
      - alertname: EdgetallySinkLagging
        eval_time: 20m
        exp_alerts:
          - exp_labels: { source: cdn, sink: siem, severity: warning }
            exp_annotations:
              summary: "The sink siem of cdn is over ten minutes behind."

  - name: a backlog that nears its cap
    interval: 1m
    input_series:
      - series: edgetally_source_backlog_bytes{source="cdn"}
        values: 0+10x9
      - series: edgetally_source_backlog_limit_bytes{source="cdn"}
        values: 100x9
    alert_rule_test:
      - { alertname: EdgetallyBacklogNearCap, eval_time: 7m, exp_alerts: [] }
      - alertname: EdgetallyBacklogNearCap
        eval_time: 9m
        exp_alerts:
          - exp_labels: { source: cdn, severity: critical }
            exp_annotations:
              summary: "The backlog of cdn is at 90% of the size at which it refuses logs."

  - name: a campaign that keeps failing
    interval: 1m
    input_series:
      - series: edgetally_campaign_failing{space="app",campaign="sale"}
        values: 1x20
    alert_rule_test:
      - { alertname: EdgetallyCampaignFailing, eval_time: 10m, exp_alerts: [] }
      - alertname: EdgetallyCampaignFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { space: app, campaign: sale, severity: warning }
            exp_annotations:
              summary: "The campaign sale in app cannot send."

  - name: a service that cannot be scraped
    interval: 1m
    input_series:
      - series: up{job="edgetally",instance="edge"}
        values: 1 0x10
      - series: up{job="other",instance="db"}
        values: 0x11
    alert_rule_test:
      - { alertname: EdgetallyDown, eval_time: 3m, exp_alerts: [] }
      - alertname: EdgetallyDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { job: edgetally, instance: edge, severity: critical }
            exp_annotations:
              summary: "edge cannot be scraped, so the other alerts are blind."

  - name: a domain that stays down, but not one that missed a scrape
    interval: 1m
    input_series:
      - series: edgetally_domain_up{domain="lost"}
        values: 0x15
      - series: edgetally_domain_up{domain="slow"}
        values: 1x13 0 0
      - series: edgetally_partition_up{partition="128"}
        values: 0x15
    alert_rule_test:
      - alertname: EdgetallyPartitionDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: { partition: "128", severity: critical }
            exp_annotations:
              summary: "The partition 128 cannot be read."
      - alertname: EdgetallyDomainDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: { domain: lost, severity: warning }
            exp_annotations:
              summary: "The counts of lost cannot be read."

  - name: changes that no snapshot holds, but not an idle domain's old snapshot
    interval: 1m
    input_series:
      - series: edgetally_snapshot_lag_seconds{domain="unsaved"}
        values: 0+60x70
      - series: edgetally_snapshot_lag_seconds{domain="idle"}
        values: 0x70
      - series: edgetally_snapshot_age_seconds{domain="idle"}
        values: 90000+60x70
    alert_rule_test:
      - { alertname: EdgetallySnapshotOld, eval_time: 30m, exp_alerts: [] }
      - alertname: EdgetallySnapshotOld
        eval_time: 70m
        exp_alerts:
          - exp_labels: { domain: unsaved, severity: warning }
            exp_annotations:
              summary: "unsaved has changes over an hour old that no snapshot holds."

  - name: domains that near their cap, but not a cap of 0
    interval: 1m
    input_series:
      - series: edgetally_domains{instance="full"}
        values: 950x20
      - series: edgetally_domain_cap{instance="full"}
        values: 1000x20
      - series: edgetally_domains{instance="named"}
        values: 5x20
      - series: edgetally_domain_cap{instance="named"}
        values: 0x20
    alert_rule_test:
      - alertname: EdgetallyDomainsNearCap
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: full, severity: warning }
            exp_annotations:
              summary: "The domains are at 95% of their cap. See who is left out: edgetally top _other host"

  - name: storage that nears its cap
    interval: 1m
    input_series:
      - series: edgetally_partition_stored_bytes{partition="7"}
        values: 7e9 9e9
    alert_rule_test:
      - { alertname: EdgetallyStorageNearCap, eval_time: 0m, exp_alerts: [] }
      - alertname: EdgetallyStorageNearCap
        eval_time: 1m
        exp_alerts:
          - exp_labels: { partition: "7", severity: critical }
            exp_annotations:
              summary: "The partition 7 stores 9GB of the 10 GB that an object can hold."

  - name: a shard that fills up
    interval: 1m
    input_series:
      - series: edgetally_space_storage_used_ratio{space="app",object="shard"}
        values: "0.85"
      - series: edgetally_space_storage_used_ratio{space="app",object="range"}
        values: "0.1"
    alert_rule_test:
      - alertname: EdgetallySpaceNearCap
        eval_time: 1m
        exp_alerts:
          - exp_labels: { space: app, object: shard, severity: critical }
            exp_annotations:
              summary: "A shard of the space app is 85% full."

  - name: a space that uses up its capacity
    interval: 1m
    input_series:
      - series: edgetally_space_capacity_used_ratio{space="app"}
        values: 0.7 0.85 1
      - series: edgetally_activity_short{space="app"}
        values: 0 0 1
    alert_rule_test:
      - { alertname: EdgetallyOffsetsRunningOut, eval_time: 0m, exp_alerts: [] }
      - { alertname: EdgetallyDevicesTurnedAway, eval_time: 1m, exp_alerts: [] }
      - alertname: EdgetallyOffsetsRunningOut
        eval_time: 1m
        exp_alerts:
          - exp_labels: { space: app, severity: warning }
            exp_annotations:
              summary: "The space app has used 85% of its capacity."
      - alertname: EdgetallyDevicesTurnedAway
        eval_time: 2m
        exp_alerts:
          - exp_labels: { space: app, severity: critical }
            exp_annotations:
              summary: "The space app has turned devices away today, so its counts are too low."

  - name: a token in its last week, but neither a later one nor one that lasted an hour
    interval: 4m
    input_series:
      - series: edgetally_token_expiry_timestamp_seconds{id="soon"}
        values: 400000x380
      - series: edgetally_token_expiry_timestamp_seconds{id="later"}
        values: 4000000x380
      - series: edgetally_token_expiry_timestamp_seconds{id="brief"}
        values: 3600x380
    alert_rule_test:
      - alertname: EdgetallyTokenExpiring
        eval_time: 25h
        exp_alerts:
          - exp_labels: { id: soon, severity: warning }
            exp_annotations:
              summary: "The token soon expires within a week. Replace it, and then revoke it."

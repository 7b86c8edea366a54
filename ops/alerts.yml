# Prometheus alert rules for edgetally. docs/operations.md says what to do about each.
groups:
  - name: edgetally-traffic
    rules:
      - alert: EdgetallyFlood
        # The hour that it is held against ends ten minutes ago, so that a flood does not raise its own bar at once.
        expr: |
          sum by (domain) (rate(edgetally_http_requests_total[5m])) > 10
            > 5 * sum by (domain) (rate(edgetally_http_requests_total[1h] offset 10m))
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.domain }} has over five times its usual traffic. See who: edgetally changes {{ $labels.domain }}"
      - alert: EdgetallyServerErrors
        expr: |
          (sum by (domain) (rate(edgetally_http_requests_total{status=~"5.."}[5m])) > 0.05)
            / sum by (domain) (rate(edgetally_http_requests_total[5m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.domain }} answers {{ $value | humanizePercentage }} of requests with 5xx. See where: edgetally top {{ $labels.domain }} path --status 5xx --window 15m"

  - name: edgetally-pipeline
    rules:
      - alert: EdgetallyShipperSilent
        # A source that was sent a file or two is not expected to go on.
        expr: |
          time() - edgetally_ingest_last_batch_timestamp_seconds > 15 * 60
            and changes(edgetally_ingest_last_batch_timestamp_seconds[1d]) >= 20
        labels: { severity: critical }
        annotations:
          summary: "The source {{ $labels.source }} has had no logs for 15 minutes."
      - alert: EdgetallyLinesRefused
        expr: |
          sum by (source) (rate(edgetally_ingest_lines_total{result="rejected"}[15m]))
            / sum by (source) (rate(edgetally_ingest_lines_total[15m])) > 0.05
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The source {{ $labels.source }} refuses {{ $value | humanizePercentage }} of its lines."
      - alert: EdgetallySinkLagging
        expr: edgetally_sink_lag_seconds > 10 * 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The sink {{ $labels.sink }} of {{ $labels.source }} is over ten minutes behind."
      - alert: EdgetallyBacklogNearCap
        expr: edgetally_source_backlog_bytes / edgetally_source_backlog_limit_bytes > 0.8
        labels: { severity: critical }
        annotations:
          summary: "The backlog of {{ $labels.source }} is at {{ $value | humanizePercentage }} of the size at which it refuses logs."
      - alert: EdgetallyCampaignFailing
        expr: edgetally_campaign_failing == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The campaign {{ $labels.campaign }} in {{ $labels.space }} cannot send."

  - name: edgetally-service
    rules:
      - alert: EdgetallyDown
        expr: up{job="edgetally"} == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped, so the other alerts are blind."
      - alert: EdgetallyDomainDown
        expr: edgetally_domain_up == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The counts of {{ $labels.domain }} cannot be read."
      - alert: EdgetallyPartitionDown
        # A domain that no snapshot holds yet has no domain_up while its partition is down.
        expr: edgetally_partition_up == 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "The partition {{ $labels.partition }} cannot be read."
      - alert: EdgetallyDomainsNearCap
        # With a cap of 0, only the named hosts are meant to have domains.
        expr: edgetally_domains / (edgetally_domain_cap > 0) > 0.9
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The domains are at {{ $value | humanizePercentage }} of their cap. See who is left out: edgetally top _other host"
      - alert: EdgetallySnapshotOld
        # An idle domain's snapshot is old but complete, so this goes by the oldest change that no snapshot holds.
        expr: edgetally_snapshot_lag_seconds > 60 * 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.domain }} has changes over an hour old that no snapshot holds."
      - alert: EdgetallyStorageNearCap
        # Four fifths of the 10 GB that a Durable Object can hold.
        expr: edgetally_partition_stored_bytes > 8e9
        labels: { severity: critical }
        annotations:
          summary: "The partition {{ $labels.partition }} stores {{ $value | humanize }}B of the 10 GB that an object can hold."
      - alert: EdgetallySpaceNearCap
        expr: edgetally_space_storage_used_ratio > 0.8
        labels: { severity: critical }
        annotations:
          summary: "A {{ $labels.object }} of the space {{ $labels.space }} is {{ $value | humanizePercentage }} full."
      - alert: EdgetallyOffsetsRunningOut
        expr: edgetally_space_capacity_used_ratio > 0.8
        labels: { severity: warning }
        annotations:
          summary: "The space {{ $labels.space }} has used {{ $value | humanizePercentage }} of its capacity."
      - alert: EdgetallyDevicesTurnedAway
        expr: edgetally_activity_short == 1
        labels: { severity: critical }
        annotations:
          summary: "The space {{ $labels.space }} has turned devices away today, so its counts are too low."
      - alert: EdgetallyTokenExpiring
        expr: edgetally_token_expiry_timestamp_seconds - time() > 0 < 7 * 86400
        # A token that was made to last only a short while needs no warning.
        for: 1d
        labels: { severity: warning }
        annotations:
          summary: "The token {{ $labels.id }} expires within a week. Replace it, and then revoke it."

# Every replica of the API reports the same gauges, hence max.
groups:
  - name: slipway
    rules:
      - alert: SlipwayAPIDown
        expr: absent(slipway_hosts) and absent(slipway_cluster_concerns)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No replica of the API reports. Run slipway doctor."}
      - alert: SlipwayWorkersDown
        expr: absent(slipway_worker_running == 1)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No worker is running, so operations stand still. Run slipway doctor."}
      - alert: SlipwayDependencyDown
        expr: max by (dependency) (slipway_dependency_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Nothing of Slipway reaches {{ $labels.dependency }}, so operations stand still. Run slipway doctor."}
      - alert: SlipwayAPIErrors
        expr: sum(rate(slipway_http_request_duration_seconds_count{code=~"5.."}[10m])) / sum(rate(slipway_http_request_duration_seconds_count[10m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Over 5% of requests fail. The API's log has the reasons."}
      - alert: SlipwayClusterInError
        expr: max by (status, health) (slipway_clusters{status=~".*_ERROR"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "An operation has failed. See slipway list -A --status {{ $labels.status }}."}
      - alert: SlipwayClusterUnhealthy
        expr: max by (health) (slipway_clusters{status="RUNNING", health=~"degraded|unreachable"}) > 0
        for: 20m
        labels: {severity: warning}
        annotations: {summary: "Clusters are {{ $labels.health }}. See slipway list -A."}
      - alert: SlipwaySiteDisconnected
        expr: max(slipway_cluster_concerns{concern="disconnected"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Sites have no tunnel to the gateway, so their operations wait. See slipway list -A."}
      - alert: SlipwayGatewayAtItsLimit
        expr: sum by (reason) (rate(slipway_gateway_refusals_total{reason=~"tunnels|streams"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The gateway refuses {{ $labels.reason }}. Add a replica of the API, or raise gateway.{{ $labels.reason }}."}
      - alert: SlipwayCertificatesExpiring
        expr: max(slipway_cluster_concerns{concern="certificates"}) > 0
        for: 1h
        labels: {severity: critical}
        annotations: {summary: "A certificate has under 14 days left, and has not been renewed. See slipway list -A."}
      - alert: SlipwayBackupsFailing
        expr: max by (concern) (slipway_cluster_concerns{concern=~"backup-failed|backup-overdue"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Clusters' backups have failed, or are overdue. See slipway list -A."}
      - alert: SlipwayManagementClusterDown
        expr: max by (management_cluster) (slipway_management_cluster_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The management cluster {{ $labels.management_cluster }} does not answer. See slipway management list."}
      - alert: SlipwayManagementClusterFull
        expr: max by (management_cluster) (slipway_management_cluster_clusters / slipway_management_cluster_capacity) > 0.9
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "The management cluster {{ $labels.management_cluster }} is near its capacity. Add one, or move clusters."}
      - alert: SlipwayRolloutHalted
        expr: max(slipway_rollouts{state="halted"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A rollout has halted. See slipway audit -A --type rollout.halted."}
      - alert: SlipwayWebhooksFailing
        expr: max(slipway_webhook_deliveries_retrying) > 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "A webhook does not take its events. See slipway webhook deliveries."}
      - alert: SlipwayEndOfLife
        expr: max by (concern) (slipway_cluster_concerns{concern=~"end-of-life|near-end-of-life"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "Clusters run a Kubernetes that is near its end of life, or past it. See slipway list -A."}
      - alert: SlipwayDrift
        expr: max(slipway_cluster_concerns{concern="drift"}) > 0
        for: 1h
        labels: {severity: info}
        annotations: {summary: "Clusters differ from their commits. slipway apply puts that right."}
      - alert: SlipwayHealthIsStale
        expr: max(slipway_cluster_concerns{concern="unchecked"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Clusters' health is out of date. See the Schedule slipway-health."}
      - alert: SlipwayHostsNeedAttention
        expr: max by (phase) (slipway_hosts{phase=~"Silent|SetAside|Unfit"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Hosts are {{ $labels.phase }}. See slipway hosts."}

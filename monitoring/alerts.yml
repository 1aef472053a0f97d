# Prometheus alert rules for `tranche exporter`. docs/dashboards.md says what to do about each.
groups:
  - name: tranche
    rules:
      - alert: TrancheNvmlDown
        expr: tranche_nvml_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "NVML does not answer on {{ $labels.instance }}"

      # The gauges are absent then, which silences the tenants' alerts.
      - alert: TrancheStateUnreadable
        expr: tranche_state_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The tenants cannot be read on {{ $labels.instance }}"

      # The series exists only with -k.
      - alert: TrancheKubeletDown
        expr: tranche_kubelet_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The kubelet does not list its pods on {{ $labels.instance }}"

      - alert: TrancheLimitsNotInForce
        expr: tranche_tenant_limited == 1 and tranche_tenant_limits_in_force == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The limits of {{ $labels.tenant }} ({{ $labels.user }}) are not in force"

      # For longer than the rate's window, so that lowering a cap does not set it off.
      - alert: TrancheTenantOverCap
        expr: >-
          rate(tranche_tenant_gpu_seconds_total[5m]) - tranche_tenant_compute_limit_ratio > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.tenant }} ({{ $labels.user }}) exceeds its cap by
            {{ $value | humanizePercentage }} of GPU {{ $labels.gpu }}

      - alert: TrancheGuaranteeMissed
        expr: avg_over_time(tranche_tenant_short_of_guarantee[5m]) > 0.5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.tenant }} ({{ $labels.user }}) is short of its guarantee on GPU
            {{ $labels.gpu }}

      # Not increase(), which misses what came before a first scrape. A name that returns goes on
      # from its old count, and a card's index can change.
      - alert: TrancheAllocationsRefused
        expr: >-
          tranche_tenant_refused_allocations_total > 0
          unless ignoring (gpu, GPU_I_ID, GPU_I_PROFILE)
          tranche_tenant_refused_allocations_total
          == ignoring (gpu, GPU_I_ID, GPU_I_PROFILE) group_left
          max without (gpu, GPU_I_ID, GPU_I_PROFILE)
          (last_over_time(tranche_tenant_refused_allocations_total[2d] offset 5m))
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.tenant }} ({{ $labels.user }}) was refused memory on GPU {{ $labels.gpu }}

      - alert: TrancheTenantNearQuota
        expr: tranche_tenant_memory_used_bytes / tranche_tenant_memory_limit_bytes > 0.95
        for: 15m
        labels:
          severity: info
        annotations:
          summary: >-
            {{ $labels.tenant }} ({{ $labels.user }}) holds {{ $value | humanizePercentage }} of its
            quota on GPU {{ $labels.gpu }}

      - alert: TrancheTenantThrottled
        expr: rate(tranche_tenant_throttled_seconds_total[5m]) > 0.5
        for: 30m
        labels:
          severity: info
        annotations:
          summary: >-
            {{ $labels.tenant }} ({{ $labels.user }}) waits for its cap
            {{ $value | humanizePercentage }} of the time on GPU {{ $labels.gpu }}

      - alert: TrancheTenantIdle
        expr: >-
          tranche_tenant_memory_used_bytes > 2 ^ 30
          and rate(tranche_tenant_gpu_seconds_total[5m]) == 0
        for: 2h
        labels:
          severity: info
        annotations:
          summary: >-
            {{ $labels.tenant }} ({{ $labels.user }}) holds {{ $value | humanize1024 }}B on GPU
            {{ $labels.gpu }} and does no work

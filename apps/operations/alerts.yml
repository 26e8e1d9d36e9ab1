# Prometheus alert rules. They expect the scrape job to be called "notifier". docs/operations.md says what to do.
groups:
  - name: notifier
    rules:
      - alert: NotifierNotAnswering
        expr: max(up{job="notifier"}) == 0 or absent(up{job="notifier"})
        for: 1m
        labels: {severity: page}
        annotations: {summary: "No web process answers, or Postgres is down."}
      - alert: NotifierServerDown
        expr: max by (server) (notifier_server_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Notifier cannot reach {{ $labels.server }}."}
      - alert: NotifierLaneUnattended
        expr: time() - max by (lane) (notifier_lane_last_poll_timestamp_seconds) > 60
        for: 1m
        labels: {severity: page}
        annotations: {summary: "No worker serves {{ $labels.lane }}."}
      - alert: NotifierCriticalWaiting
        expr: max by (lane) (notifier_lane_oldest_age_seconds{lane=~".*critical"}) > 10
        for: 1m
        labels: {severity: page}
        annotations: {summary: "Critical messages are waiting in {{ $labels.lane }}."}
      - alert: NotifierLaneStuck
        expr: max by (lane) (notifier_lane_oldest_age_seconds{lane!~".*critical"}) > 300
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Work has waited over five minutes in {{ $labels.lane }}."}
      - alert: NotifierBreakerOpen
        expr: max by (provider) (notifier_breaker_state{state="closed"}) == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "The provider {{ $labels.provider }} is failing."}
      - alert: NotifierProviderRefusing
        expr: |
          sum by (provider) (max by (provider, outcome) (increase(notifier_outcomes_total{outcome!="accepted"}[10m])))
          > 20 + sum by (provider) (max by (provider, outcome) (increase(notifier_outcomes_total{outcome="accepted"}[10m])))
        for: 5m
        labels: {severity: page}
        annotations: {summary: "The provider {{ $labels.provider }} refuses or throttles most messages."}
      - alert: NotifierLeftPaused
        expr: max by (kind, name) (notifier_paused) == 1
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.kind }} {{ $labels.name }} has been paused for an hour."}
      - alert: NotifierNothingAccepted
        expr: |
          sum(increase(notifier_notifications_total[30m])) == 0
          and sum(max by (priority) (increase(notifier_notifications_total[30m] offset 1d))) > 100
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Callers have sent nothing for half an hour, unlike yesterday."}
      - alert: NotifierReceiptsSilent
        expr: |
          time() - max by (provider) (notifier_last_receipt_timestamp_seconds) > 1800
          and max by (provider) (increase(notifier_outcomes_total{outcome="accepted"}[15m] offset 10m)) > 10
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The provider {{ $labels.provider }} takes messages, and sends no receipts."}
      - alert: NotifierDeadLetters
        expr: max(delta(notifier_dead_letters[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: "Deliveries are being given up on."}
      - alert: NotifierSchedulerStopped
        expr: time() - max(notifier_scheduler_last_tick_timestamp_seconds) > 120
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "No scheduler is running."}
      - alert: NotifierChoreFailing
        expr: |
          max by (chore) (notifier_chore_failures_total) > 0
          unless time() - max by (chore) (notifier_chore_last_success_timestamp_seconds) < 7500
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The scheduler cannot {{ $labels.chore }}."}
      - alert: NotifierCriticalSpike
        expr: |
          max(rate(notifier_notifications_total{priority="critical"}[5m]))
          > 0.5 + 5 * (max(rate(notifier_notifications_total{priority="critical"}[6h] offset 10m)) or vector(0))
        for: 3m
        labels: {severity: page}
        annotations: {summary: "Critical volume is five times the usual. Somebody may be pumping SMS."}

rule_files: [../../apps/operations/alerts.yml]
tests:
  - name: a good day
    interval: 1m
    input_series:
      - {series: 'up{job="notifier"}', values: 1x200}
      - {series: 'notifier_server_up{server="redis"}', values: 1x200}
      - {series: 'notifier_lane_last_poll_timestamp_seconds{lane="sms.low"}', values: 0+60x200}
      - {series: 'notifier_lane_oldest_age_seconds{lane="sms.critical"}', values: 1x200}
      - {series: 'notifier_lane_oldest_age_seconds{lane="sms.low"}', values: 30x200}
      - {series: 'notifier_breaker_state{provider="p",state="closed"}', values: 1x200}
      - {series: 'notifier_outcomes_total{provider="p",outcome="accepted"}', values: 0+600x200}
      - {series: 'notifier_outcomes_total{provider="p",outcome="bad_address"}', values: 0+30x200}
      - {series: 'notifier_last_receipt_timestamp_seconds{provider="p"}', values: 0+60x200}
      - {series: 'notifier_notifications_total{priority="critical"}', values: 0+20x200}
      - {series: notifier_dead_letters, values: 7x200}
      - {series: notifier_scheduler_last_tick_timestamp_seconds, values: 0+60x200}
      - {series: 'notifier_chore_failures_total{chore="c"}', values: 1x200}
      - {series: 'notifier_chore_last_success_timestamp_seconds{chore="c"}', values: 0+60x200}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 3h, exp_samples: []}
  - name: a bad day
    interval: 1m
    input_series:
      - {series: 'up{job="notifier"}', values: 0x200}
      - {series: 'notifier_server_up{server="redis"}', values: 0x200}
      - {series: 'notifier_lane_last_poll_timestamp_seconds{lane="sms.low"}', values: 0x200}
      - {series: 'notifier_lane_oldest_age_seconds{lane="sms.critical"}', values: 20x200}
      - {series: 'notifier_lane_oldest_age_seconds{lane="sms.low"}', values: 0+60x200}
      - {series: 'notifier_breaker_state{provider="p",state="closed"}', values: 0x200}
      - {series: 'notifier_outcomes_total{provider="p",outcome="accepted"}', values: 0+5x200}
      - {series: 'notifier_outcomes_total{provider="p",outcome="throttled"}', values: 0+300x200}
      - {series: 'notifier_paused{kind="lane",name="sms.low"}', values: 1x200}
      - {series: 'notifier_last_receipt_timestamp_seconds{provider="p"}', values: 0x200}
      - {series: 'notifier_notifications_total{priority="critical"}', values: 0+20x170 3400+2000x30}
      - {series: notifier_dead_letters, values: 0+1x200}
      - {series: notifier_scheduler_last_tick_timestamp_seconds, values: 0x200}
      - {series: 'notifier_chore_failures_total{chore="c"}', values: 1x200}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="NotifierNotAnswering",alertstate="firing"})', eval_time: 3h, exp_samples: &one [{labels: '{}', value: 1}]}
      - {expr: 'count(ALERTS{alertname="NotifierServerDown",alertstate="firing"})', eval_time: 3h, exp_samples: *one}
      - {expr: 'count(ALERTS{alertname="NotifierLaneUnattended",alertstate="firing"})', eval_time: 3h, exp_samples: *one}
      - {expr: 'count(ALERTS{alertname="NotifierCriticalWaiting",alertstate="firing"})', eval_time: 3h, exp_samples: *one}
      - {expr: 'count(ALERTS{alertname="NotifierLaneStuck",alertstate="firing"})', eval_time: 3h, exp_samples: *one}
      - {expr: 'count(ALERTS{alertname="NotifierBreakerOpen",alertstate="firing"})', eval_time: 3h, exp_samples: *one}
      - {expr: 'count(ALERTS{alertname="NotifierProviderRefusing",alertstate="firing"})', eval_time: 3h, exp_samples: *one}
      - {expr: 'count(ALERTS{alertname="NotifierLeftPaused",alertstate="firing"})', eval_time: 3h, exp_samples: *one}
      - {expr: 'count(ALERTS{alertname="NotifierReceiptsSilent",alertstate="firing"})', eval_time: 3h, exp_samples: *one}
      - {expr: 'count(ALERTS{alertname="NotifierDeadLetters",alertstate="firing"})', eval_time: 3h, exp_samples: *one}
      - {expr: 'count(ALERTS{alertname="NotifierSchedulerStopped",alertstate="firing"})', eval_time: 3h, exp_samples: *one}
      - {expr: 'count(ALERTS{alertname="NotifierChoreFailing",alertstate="firing"})', eval_time: 3h, exp_samples: *one}
      - {expr: 'count(ALERTS{alertname="NotifierCriticalSpike",alertstate="firing"})', eval_time: 3h, exp_samples: *one}
  - name: callers fall silent
    interval: 5m
    input_series:
      - {series: 'notifier_notifications_total{priority="low"}', values: 0+100x280 28000x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="NotifierNothingAccepted",alertstate="firing"})', eval_time: 25h, exp_samples: *one}

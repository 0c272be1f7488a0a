# Prometheus rules for a scrape job named nodgate.
# docs/reference/operations.md says what to do about each.
# Every replica reports the same gauges, hence max; counters are each replica's own, hence sum.
groups:
  - name: nodgate
    rules:
      - alert: NodgateDown
        expr: max by (job) (up{job="nodgate"}) == 0 or absent(up{job="nodgate"})
        for: 2m
        labels: {severity: critical}
        annotations: {summary: No replica answers.}

      - alert: NodgateRedisDown
        expr: max by (job) (nodgate_redis_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: No replica can reach Redis.}

      - alert: NodgateNotReady
        expr: nodgate_ready == 0 and nodgate_redis_up == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: A replica is not ready.}

      - alert: NodgateOutcomeUnknown
        expr: max by (job) (nodgate_unknown_outcomes) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: A tool may or may not have taken effect.}

      - alert: NodgateApprovedNotRun
        expr: >-
          max by (job) (nodgate_approved_requests{runner="agent"}) > 0
          unless max by (job) (nodgate_paused) == 1
        for: 1h
        labels: {severity: warning}
        annotations: {summary: Approved calls have not run for an hour.}

      - alert: NodgatePaused
        expr: max by (job) (nodgate_paused) == 1
        for: 4h
        labels: {severity: warning}
        annotations: {summary: Gated tools have been paused for four hours.}

      - alert: NodgateRequestWaitsLong
        expr: max by (job) (nodgate_oldest_pending_seconds) > 24 * 3600
        labels: {severity: warning}
        annotations: {summary: A request has waited for over a day.}

      - alert: NodgateRequestsExpire
        expr: sum by (job) (increase(nodgate_decisions_total{status="expired"}[1h])) > 2
        labels: {severity: warning}
        annotations: {summary: Requests expire unanswered.}

      - alert: NodgateTimersLate
        expr: max by (job) (nodgate_timer_lag_seconds) > 60
        for: 5m
        labels: {severity: critical}
        annotations: {summary: Reminders and escalations are late.}

      - alert: NodgateQueueLate
        expr: max by (job, queue) (nodgate_queue_lag_seconds{queue!="timers"}) > 60
        for: 5m
        labels: {severity: warning}
        annotations: {summary: Work waits for a free worker.}

      - alert: NodgateSlackErrors
        expr: sum by (job) (rate(nodgate_slack_errors_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Calls to Slack keep failing.}

      - alert: NodgateCallbacksFail
        expr: sum by (job, caller) (rate(nodgate_callback_errors_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: A receiver does not take its callbacks.}

      - alert: NodgateEntriesParked
        expr: max by (job) (nodgate_parked_entries) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: The bot gave up on some work.}

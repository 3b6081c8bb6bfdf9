# Alerts on the metrics of hookline serve. docs/serve.md lists them.
#
# A stall is rare, so no percentile shows it. The rules for stalls count what lies beyond a bucket,
# and subtract before they take the increase, so that its extrapolation cannot invent one.
groups:
  - name: hookline
    rules:
      - alert: HooklineRequestStall
        expr: >
          increase((hookline_request_seconds_count
            - ignoring(le) hookline_request_seconds_bucket{le="0.5"})[5m:]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A request to {{ $labels.group }} on {{ $labels.instance }} took over 500 ms"
          description: "Catch the next one: hookline record --last 30s --trigger 'request>500ms'"

      # Each endpoint is set against its own past, so one that is meant to be slow stays quiet.
      - alert: HooklineEndpointSlow
        expr: >
          rate(hookline_endpoint_seconds_sum[5m]) / rate(hookline_endpoint_seconds_count[5m])
            > 0.05 + 2 * rate(hookline_endpoint_seconds_sum[6h] offset 30m)
              / rate(hookline_endpoint_seconds_count[6h] offset 30m)
          and rate(hookline_endpoint_seconds_count[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.endpoint }} of {{ $labels.service }} on {{ $labels.instance }} takes over twice its usual time"
          description: "Its mean is {{ $value | humanizeDuration }}. hookline why --light -a -d 10 names the cause."

      - alert: HooklineEndpointErrors
        expr: >
          rate(hookline_endpoint_errors_total[5m]) / rate(hookline_endpoint_seconds_count[5m]) > 0.05
          and rate(hookline_endpoint_seconds_count[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.endpoint }} of {{ $labels.service }} on {{ $labels.instance }} fails {{ $value | humanizePercentage }} of its requests"
          description: "hookline requests --light -a -d 10 shows whether its calls fail too."

      - alert: HooklineRunQueueStall
        expr: >
          increase((hookline_runqueue_wait_seconds_count
            - ignoring(le) hookline_runqueue_wait_seconds_bucket{le="0.25"})[5m:]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A thread of {{ $labels.group }} on {{ $labels.instance }} waited over 250 ms for a CPU"
          description: "Catch the next one: hookline record --last 30s --trigger 'runqlat>250ms'"

      - alert: HooklineDiskStall
        expr: >
          increase((hookline_disk_request_seconds_count
            - ignoring(le) hookline_disk_request_seconds_bucket{le="0.5"})[5m:]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.operation }} on {{ $labels.disk }} of {{ $labels.instance }} took over 500 ms"
          description: "hookline biolatency shows the spread, and who made the requests."

      - alert: HooklineCpuContention
        expr: rate(hookline_contended_seconds_total[5m]) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Threads of {{ $labels.group }} on {{ $labels.instance }} queue for a CPU over half the time"
          description: "hookline runqlat names what runs instead."

      - alert: HooklineCpuThrottling
        expr: rate(hookline_throttled_seconds_total[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A CPU quota holds back {{ $labels.group }} on {{ $labels.instance }} over a tenth of the time"
          description: "Raise the cgroup's cpu.max, or run fewer threads."

      - alert: HooklineTcpRetransmits
        expr: rate(hookline_tcp_retransmitted_segments_total[5m]) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} on {{ $labels.instance }} sends over 10 TCP segments a second again"
          description: "hookline tcpretrans names the peers."

      - alert: HooklineLosingEvents
        expr: >
          sum without (cause) (rate(hookline_lost_events_total[5m]))
            > 0.001 * rate(hookline_events_total[5m])
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "hookline on {{ $labels.instance }} loses events, so its figures are too low"
          description: "Raise --ring-size, or --collect less."

      # It waits for longer than --forget, after which a rollout's old pods free their groups.
      - alert: HooklineOutOfGroups
        expr: hookline_free_groups == 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "hookline on {{ $labels.instance }} counts new processes or containers as [other]"
          description: "Raise --max-groups."

      - alert: HooklineOutOfEndpoints
        expr: hookline_free_endpoints == 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "hookline on {{ $labels.instance }} counts new endpoints as [other]"
          description: "Raise --max-endpoints, or restart it to drop those that are no longer used."

      - alert: HooklineDown
        expr: up == 0 and on (job, instance) last_over_time(hookline_build_info[1d])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "hookline on {{ $labels.instance }} no longer answers"
          description: "Its log says why."

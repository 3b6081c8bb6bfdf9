# Runs hookline serve on every node. Set the image first: docs/serve.md says what it must hold.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: hookline
  labels:
    app.kubernetes.io/name: hookline
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: hookline
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hookline
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9743"
    spec:
      # Cgroups are named through the node's /proc.
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: hookline
          image: hookline:0.1.0
          command: [hookline]
          # The address is the pod's own. There is no login: restrict it with a NetworkPolicy.
          args: [serve, -a, --light, --by, cgroup, --collect, "requests,tcp,disk", --ring-size, 2M,
                 --listen, "0.0.0.0:9743"]
          ports:
            - name: metrics
              containerPort: 9743
          securityContext:
            # Capabilities would do for tracing, but only this shows the node's whole cgroup tree.
            privileged: true
            readOnlyRootFilesystem: true
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 6
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            initialDelaySeconds: 30
            periodSeconds: 30
            timeoutSeconds: 6
          # No CPU limit: a throttled hookline loses events. The rings take --ring-size for each CPU.
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 1Gi}

# Runs hookline serve on every node. docs/serve.md says how to get the image there.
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
      # hookline sees the processes of its PID namespace.
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: hookline
          # From "make image". Import it on each node, or push it to your registry and name that.
          image: localhost/hookline:0.1.0
          imagePullPolicy: IfNotPresent
          # The address is the pod's own. There is no login: restrict it with a NetworkPolicy.
          args: [serve, -a, --light, --by, container, --collect, "requests,tcp,disk",
                 --ring-size, 2M, --listen, "[::]:9743"]
          ports:
            - name: metrics
              containerPort: 9743
          securityContext:
            # Kubernetes gives capabilities only to user 0. SYS_NICE keeps it ahead of a busy node.
            capabilities: {drop: [ALL], add: [BPF, PERFMON, SYS_NICE]}
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # If an old runtime's profile refuses bpf() despite CAP_BPF, make this Unconfined.
            seccompProfile: {type: RuntimeDefault}
            # SELinux does not let the usual type of container load BPF programs.
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: container-names, mountPath: /var/log/containers, readOnly: true}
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
      volumes:
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        # Links that are named after the containers. The logs that they point to are not mounted.
        - name: container-names
          hostPath: {path: /var/log/containers, type: Directory}

# The daemon, on every node. Pods reach it by mounting the node's /run/nnd.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nnd
spec:
  selector:
    matchLabels: {app: nnd}
  template:
    metadata:
      labels: {app: nnd}
    spec:
      automountServiceAccountToken: false
      initContainers:
        # Kubernetes makes host paths as root.
        - name: own-directories
          image: nnd:latest
          command: [chown, "61000:61000", /run/nnd, /var/cache/nnd]
          securityContext: {runAsUser: 0}
          volumeMounts:
            - {name: runtime, mountPath: /run/nnd}
            - {name: cache, mountPath: /var/cache/nnd}
      containers:
        - name: nnd
          image: nnd:latest
          command: [nnd, --runtime-dir, /run/nnd, --cache-dir, /var/cache/nnd]
          env:
            - {name: NND_RUNTIME_DIR, value: /run/nnd}
          livenessProbe:
            exec:
              command: [nnctl, status]
            timeoutSeconds: 15
          securityContext:
            runAsUser: 61000
            runAsGroup: 61000
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: runtime, mountPath: /run/nnd}
            - {name: cache, mountPath: /var/cache/nnd}
      volumes:
        - name: runtime
          hostPath: {path: /run/nnd, type: DirectoryOrCreate}
        - name: cache
          hostPath: {path: /var/cache/nnd, type: DirectoryOrCreate}

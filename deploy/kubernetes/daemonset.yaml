# The daemon, on every node. Pods reach it by mounting the node's /run/nnd.
# Load the image onto each node, or push it to a registry and name it here.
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
          image: localhost/nnd:0.1.0
          imagePullPolicy: IfNotPresent
          command: [chown, "61000:61000", /run/nnd, /var/cache/nnd]
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 32Mi}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [CHOWN]}
          volumeMounts:
            - {name: runtime, mountPath: /run/nnd}
            - {name: cache, mountPath: /var/cache/nnd}
      containers:
        - name: nnd
          image: localhost/nnd:0.1.0
          imagePullPolicy: IfNotPresent
          command: [nnd, --runtime-dir, /run/nnd, --cache-dir, /var/cache/nnd]
          env:
            - {name: NND_RUNTIME_DIR, value: /run/nnd}
          # The daemon's quotas follow the memory limit, and its threads a cpu limit if there is one.
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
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

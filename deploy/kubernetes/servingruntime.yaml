# Lets an InferenceService run its models through the node's daemon. Name the model's file after the
# service: NAME.tflite or NAME.onnx. inferenceservice.yaml shows the deployment mode that it needs.
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: nnd
spec:
  annotations:
    prometheus.kserve.io/path: /metrics
    prometheus.kserve.io/port: "8080"
  supportedModelFormats:
    - {name: onnx, version: "1"}
    - {name: tflite, version: "1"}
  protocolVersions: [v2, grpc-v2]
  containers:
    - name: kserve-container
      image: localhost/nnd:0.1.0
      imagePullPolicy: IfNotPresent
      command: [nnd-serve]
      args: [--models, /mnt/models, --http, "0.0.0.0:8080", --grpc, "0.0.0.0:8081", --drain-ms, "2000"]
      env:
        - {name: NND_RUNTIME_DIR, value: /run/nnd}
      ports:
        - {containerPort: 8080, protocol: TCP}
      # The daemon does the arithmetic. This holds each model's weights, and the requests.
      resources:
        requests: {cpu: 250m, memory: 2Gi}
        limits: {cpu: "1", memory: 2Gi}
      readinessProbe:
        httpGet: {path: /v2/health/ready, port: 8080}
      securityContext:
        # Not the daemon's user, who is its administrator. Quotas are by user, so give each tenant one.
        runAsUser: 61001
        runAsGroup: 61001
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: runtime, mountPath: /run/nnd, readOnly: true}
  volumes:
    - name: runtime
      hostPath: {path: /run/nnd, type: Directory}

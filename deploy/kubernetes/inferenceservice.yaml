# An example: serves digits.tflite, from the root of the volume claim "models".
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: digits
  annotations:
    # A plain Deployment, since Knative refuses the runtime's hostPath unless its feature flag
    # kubernetes.podspec-volumes-hostpath is enabled. Newer releases also call this mode Standard.
    serving.kserve.io/deploymentMode: RawDeployment
spec:
  predictor:
    model:
      runtime: nnd
      modelFormat: {name: tflite}
      protocolVersion: v2
      storageUri: pvc://models/

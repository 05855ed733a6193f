"""The files for containers and Kubernetes, against Kubernetes' own schemas. No cluster runs."""

import fnmatch
import json
import re

import kubernetes_validate
import pytest
import yaml
from harness import BUILD, ROOT, run

KUBERNETES = "1.33"


def manifest(name):
    return yaml.safe_load((ROOT / f"deploy/kubernetes/{name}.yaml").read_text())


def runtime_as_pod():
    """KServe copies these two fields into the pod."""
    spec = manifest("servingruntime")["spec"]
    pod = {key: spec[key] for key in ("containers", "volumes")}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "nnd"}, "spec": pod}


def test_they_fit_the_schemas():
    for resource in (manifest("daemonset"), runtime_as_pod()):
        kubernetes_validate.validate(resource, KUBERNETES, strict=True)
    misspelt = json.loads(json.dumps(runtime_as_pod()).replace("runAsUser", "runAsuser"))
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(misspelt, KUBERNETES, strict=True)


def test_each_container_has_resources_and_the_image_that_the_containerfile_names():
    version = run(BUILD / "bin/nnd", "--version").stdout.split()[1]
    image = re.search(r" -t (\S+) ", (ROOT / "deploy/Containerfile").read_text())[1]
    assert image == f"localhost/nnd:{version}"
    for pod in (manifest("daemonset")["spec"]["template"]["spec"], runtime_as_pod()["spec"]):
        for container in pod["containers"] + pod.get("initContainers", []):
            assert (container["image"], container["imagePullPolicy"]) == (image, "IfNotPresent")
            resources = container["resources"]
            assert resources["requests"]["cpu"]
            assert resources["requests"]["memory"] == resources["limits"]["memory"]
            mounted = {mount["name"] for mount in container["volumeMounts"]}
            assert mounted <= {volume["name"] for volume in pod["volumes"]}


def test_the_example_service_suits_the_runtime_and_avoids_knative():
    service, runtime = manifest("inferenceservice"), manifest("servingruntime")
    model = service["spec"]["predictor"]["model"]
    assert model["runtime"] == runtime["metadata"]["name"]
    assert model["protocolVersion"] in runtime["spec"]["protocolVersions"]
    formats = [entry["name"] for entry in runtime["spec"]["supportedModelFormats"]]
    assert model["modelFormat"]["name"] in formats
    assert service["metadata"]["annotations"]["serving.kserve.io/deploymentMode"] == "RawDeployment"


def test_no_build_folder_reaches_the_image():
    ignored = (ROOT / ".dockerignore").read_text().splitlines()
    presets = json.loads((ROOT / "CMakePresets.json").read_text())["configurePresets"]
    for folder in (preset["binaryDir"] for preset in presets if "binaryDir" in preset):
        name = folder.removeprefix("${sourceDir}/")
        assert any(fnmatch.fnmatch(name, pattern) for pattern in ignored), name

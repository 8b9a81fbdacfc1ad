"""The manifests as kustomize builds them. No cluster is involved."""

import re
import shutil
from functools import cache
from urllib.parse import urlsplit

import pytest
import yaml
from fastapi.testclient import TestClient

from tests.support.deploy import DEPLOY, ROOT, SERVICES, image_variables, tool
from tests.support.deployment import TOKEN, WORKERS
from whichnext.shared.http.guard import Access
from whichnext.shared.http.worker import worker_app
from whichnext.shared.settings import Settings

COMPONENT = "app.kubernetes.io/component"
PORT = int(image_variables()["WHICHNEXT_PORT"])


@pytest.fixture(scope="module", params=["", "dask, gpu"])
def built(request, tmp_path_factory):
    folder = shutil.copytree(DEPLOY / "kubernetes", tmp_path_factory.mktemp("kubernetes") / "copy")
    with (folder / "kustomization.yaml").open("a") as file:
        file.write(f"components: [{request.param}]\n")
    tool("kustomize", "build", folder, "--output", path := folder.with_name("built.yaml"))
    return path


@cache
def resources(built):
    return list(yaml.safe_load_all(built.read_text()))


def of_kind(built, *kinds):
    return {item["metadata"]["name"]: item for item in resources(built) if item["kind"] in kinds}


def pods(built):
    return {name: item["spec"]["template"] for name, item in of_kind(built, "Deployment", "StatefulSet").items()}


def variables(template, pod="any"):
    """As the kubelet sets them: a reference sees only the variables before it. Secrets are left out."""
    fields, found = {"metadata.name": pod, "metadata.namespace": "whichnext"}, image_variables()
    for entry in template["spec"]["containers"][0]["env"]:
        if "value" in entry:
            found[entry["name"]] = re.sub(r"\$\((\w+)\)", lambda name: found[name[1]], entry["value"])
        elif "fieldRef" in entry["valueFrom"]:
            found[entry["name"]] = fields[entry["valueFrom"]["fieldRef"]["fieldPath"]]
    return found


def status(given, host, path):
    """Of a call within this process, to an app that is guarded as a pod with these variables is."""
    settings = Settings(token=TOKEN, host=given["WHICHNEXT_HOST"], allow_host=given["WHICHNEXT_ALLOW_HOST"].split())
    return TestClient(worker_app("any", {}, Access.of(settings))).get(path, headers={"Host": host}).status_code


def test_they_fit_the_schemas_of_the_oldest_kubernetes_that_the_docs_name(built):
    said = tool("kubernetes-validate", "--strict", "--kubernetes-version=1.30", built)
    assert said.count(" passed for ") == len(resources(built))


def test_every_pod_is_confined_and_bounded(built):
    assert set(SERVICES) <= pods(built).keys()
    for template in pods(built).values():
        (container,) = template["spec"]["containers"]
        assert template["spec"]["securityContext"]["runAsNonRoot"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert all({"cpu", "memory"} <= container["resources"][side].keys() for side in ("requests", "limits"))
        mounted = {mount["mountPath"] for mount in container["volumeMounts"]}
        assert {"/" + path.split("/")[1] for path in image_variables().values() if path.startswith("/")} <= mounted


def test_secrets_come_by_reference_and_the_docs_create_each(built):
    assert not of_kind(built, "Secret")
    assert not [name for pod in pods(built).values() for name in variables(pod) if re.search("TOKEN|DATABASE", name)]
    keys = set(re.findall(r"secretKeyRef:\s+key: (\S+)", built.read_text()))
    assert keys == set(re.findall(r"--from-literal=([a-z-]+)=", (ROOT / "docs" / "deploy.md").read_text()))


def test_selectors_and_autoscalers_find_their_pods(built):
    for name, item in of_kind(built, "PodDisruptionBudget", "Deployment", "StatefulSet").items():
        assert pods(built)[name]["metadata"]["labels"][COMPONENT] == name
        assert item["metadata"]["namespace"] == "whichnext"
    for name, service in of_kind(built, "Service").items():
        labels = pods(built)[name.removesuffix("-pods")]["metadata"]["labels"]
        assert service["spec"]["selector"].items() <= labels.items()
    scaled = [item["spec"]["scaleTargetRef"]["name"] for item in of_kind(built, "HorizontalPodAutoscaler").values()]
    assert scaled and all("replicas" not in of_kind(built, "Deployment")[name]["spec"] for name in scaled)


def test_probes_pass_the_host_guard(built):
    for name in SERVICES:
        template = pods(built)[name]
        (container,) = template["spec"]["containers"]
        assert (container["args"], container["ports"]) == (["service", name], [{"name": "http", "containerPort": PORT}])
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            assert status(variables(template), f"192.0.2.7:{PORT}", container[probe]["httpGet"]["path"]) == 200
        assert status(variables(template), f"another:{PORT}", "/healthz") == 403


def test_the_coordinator_names_every_worker_by_a_host_that_it_answers_to(built):
    given = variables(pods(built)["coordinator"])
    for name in WORKERS:
        urls = [*map(urlsplit, given[f"WHICHNEXT_{name.upper().replace('-', '_')}_URL"].split(","))]
        hosts = [name]
        if stateful := of_kind(built, "StatefulSet").get(name):
            hosts = [f"{name}-{at}.{stateful['spec']['serviceName']}" for at in range(stateful["spec"]["replicas"])]
        port = of_kind(built, "Service")[name]["spec"]["ports"][0]["port"]
        assert {(url.hostname, url.port) for url in urls} == {(host, port) for host in hosts}
        for url in urls:
            assert status(variables(pods(built)[name], url.hostname.split(".")[0]), url.netloc, "/healthz") == 200
    assert status(given, "coordinator.whichnext.svc", "/healthz") == 200


def test_all_that_embed_share_an_image(built):
    images = {name: pod["spec"]["containers"][0]["image"] for name, pod in pods(built).items()}
    assert images["feature-extraction"] == images.get("dask-worker", images["coordinator"])
    assert ("gpu" in images["feature-extraction"]) == ("nvidia.com/gpu" in built.read_text())


def test_prometheus_finds_every_pod_under_the_job_that_the_alerts_expect(built):
    (job,) = yaml.safe_load((DEPLOY / "prometheus" / "kubernetes.yml").read_text())["scrape_configs"]
    (lookup,), (rule,) = job["dns_sd_configs"], job["relabel_configs"]
    jobs = [rule["replacement"].replace("$1", re.fullmatch(rule["regex"], name)[1]) for name in lookup["names"]]
    assert (jobs, lookup["port"]) == ([f"whichnext-{name}" for name in SERVICES], PORT)
    assert all(of_kind(built, "Service")[name.split(".")[0]]["spec"]["clusterIP"] == "None" for name in lookup["names"])

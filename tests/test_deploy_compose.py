"""The compose file and the Dockerfile, as far as they can be tried without a Docker engine."""

import json
import re
import tomllib
from urllib.parse import urlsplit

import pytest
import yaml

from tests.support.client import ok, refusal, until
from tests.support.deploy import DEPLOY, ROOT, SERVICES, Containers, compose, instructions, new_secrets, tool
from tests.support.deployment import WORKERS
from tests.support.files import write
from tests.support.stripes import stripes

SECRETS = ("WHICHNEXT_TOKEN", "WHICHNEXT_METRICS_TOKEN", "POSTGRES_PASSWORD", "GRAFANA_PASSWORD")
SELECTOR = re.compile(r'\b(whichnext_\w+|up(?=\{))(?:\{((?:"[^"]*"|[^}])*)\})?')


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    assert new_secrets(folder).returncode == 0
    return folder


@pytest.fixture(scope="module")
def containers(tmp_path_factory, postgres_cluster):
    with Containers(tmp_path_factory.mktemp("compose"), postgres_cluster) as running:
        running.start()
        yield running


@pytest.fixture(scope="module")
def labelled(containers):
    """A project that has been through the main job, with a quota."""
    project = containers.project("stripes")
    project.configure(
        classes=["upright", "level"], encoder="fisher", encoder_options={"components": 4, "keypoints": "dense"}
    )
    ok(project.put("allowance", json={"images": 100}))
    project.import_files(source=str(write(containers.volume("no-images"), stripes(8))))
    project.settle()
    for _ in range(2):
        project.label(project.ids(4))
    project.predict_files(stripes(1, start=50))
    return project


def queries():
    """Each expression of the alerts and the dashboard, with the labels that its text or legend shows."""
    for group in yaml.safe_load((DEPLOY / "prometheus" / "alerts.yml").read_text())["groups"]:
        for rule in group["rules"]:
            yield rule["expr"], re.findall(r"\$labels\.(\w+)", str(rule["annotations"]))
    dashboard = json.loads((DEPLOY / "grafana" / "dashboards" / "whichnext.json").read_text())
    for target in (target for panel in dashboard["panels"] for target in panel.get("targets", ())):
        expression = target["expr"].replace("$project", ".+").replace("$__rate_interval", "2m")
        yield expression, re.findall(r"\{\{(\w+)}}", target["legendFormat"])
    for metric, label in re.findall(r"label_values\((\w+), (\w+)\)", json.dumps(dashboard)):
        yield metric, [label]


@pytest.mark.parametrize("name", SECRETS)
def test_no_secret_has_a_default(checkout, name):
    with pytest.raises(AssertionError, match=f"{name} is missing a value"):
        compose(checkout, **{name: ""})


def test_secrets_are_private_distinct_and_never_replaced(checkout):
    before = (checkout / ".env").read_text()
    assert len({line.partition("=")[2] for line in before.split()}) == len(SECRETS)
    assert (checkout / ".env").stat().st_mode & 0o077 == 0
    assert (new_secrets(checkout).returncode, (checkout / ".env").read_text()) == (1, before)


def test_only_the_coordinator_and_grafana_are_published_and_on_loopback(checkout):
    services = compose(checkout, DEPLOY / "compose.gpu.yml")["services"]
    published = {name: port["host_ip"] for name, service in services.items() for port in service.get("ports", ())}
    assert published == {"coordinator": "127.0.0.1", "grafana": "127.0.0.1"}
    token = services["coordinator"]["environment"]["WHICHNEXT_TOKEN"]
    assert {name for name, service in services.items() if token in json.dumps(service)} == set(SERVICES)


def test_mounted_files_exist_and_volumes_start_out_owned_by_the_images_user(checkout):
    services = compose(checkout, DEPLOY / "compose.gpu.yml")["services"]
    for name, service in services.items():
        for mount in service["volumes"]:
            if mount["type"] == "bind":
                assert mount["read_only"] and (ROOT / mount["source"]).exists()
            elif name in SERVICES and mount["target"] != "/tmp":
                made = " ".join(instructions("RUN", service["build"]["target"])).partition("install -d -o whichnext")[2]
                assert mount["target"] in made.split()


def test_a_folder_of_images_is_mounted_read_only(checkout):
    mounts = compose(checkout, IMAGES_FOLDER=str(checkout))["services"]["coordinator"]["volumes"]
    assert [(mount["source"], mount["read_only"]) for mount in mounts if mount["type"] == "bind"] == [
        (str(checkout), True)
    ]


@pytest.mark.parametrize("target", ["cpu", "gpu", "gpu-onnx"])
def test_each_target_drops_root_and_installs_extras_that_exist(target):
    assert instructions("USER", target) == ["10001:10001"]
    extras = re.findall(r"--extra (\w+)", " ".join(instructions("RUN", f"build-{target}")))
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert {"postgres", "s3"} <= set(extras) <= set(declared)


def test_prometheus_takes_its_files_and_the_alerts_fire_when_they_should():
    folder = DEPLOY / "prometheus"
    tool("promtool", "check", "config", "--syntax-only", folder / "prometheus.yml", folder / "kubernetes.yml")
    tool("promtool", "check", "rules", "--lint-fatal", folder / "alerts.yml")
    tool("promtool", "test", "rules", folder / "alerts_test.yml")


def test_the_compose_files_commands_label_and_predict(containers, labelled):
    assert [item["label"] for item in labelled.predict_files(stripes(1, start=60))] == ["upright", "level"]
    assert labelled.counts()["labeled"] == 8
    assert any(containers.volume("store").rglob("vectors/*"))
    assert not list(containers.folder.rglob("*.db"))
    assert all(map(containers.healthy, SERVICES))


def test_each_service_answers_to_the_name_that_the_others_call_it_by(containers):
    variables = containers.services["coordinator"]["environment"]
    hosts = {name: urlsplit(variables[f"WHICHNEXT_{name.upper().replace('-', '_')}_URL"]).netloc for name in WORKERS}
    for name, host in {**hosts, "coordinator": "coordinator:8000"}.items():
        assert host.partition(":")[0] == name
        ok(containers.http.get(f"{containers.url(name)}/healthz", headers={"Host": host}))
        refusal(containers.http.get(f"{containers.url(name)}/healthz", headers={"Host": "another:8000"}), 403)


def test_alerts_and_the_dashboard_name_only_series_and_labels_that_prometheus_has(containers, labelled):
    until(lambda: len(containers.query("up == 1")) == 4 and containers.query("whichnext_drift_predictions"))
    until(lambda: containers.query("min(count_over_time(up[1m])) > 2"))
    found = list(queries())
    assert len(found) > 30
    for expression, shown in found:
        containers.query(expression)
        present = set()
        for metric, matchers in SELECTOR.findall(expression):
            # Nothing has failed here, so any status and outcome will do.
            matchers = re.sub(r'\b(status|outcome)=~?"[^"]*"', r'\1!=""', matchers)
            series = containers.query(f"{metric}{{{matchers}}}")
            assert series, f"{metric}{{{matchers}}} is empty"
            assert set(re.findall(r'(\w+)[=!~]+"', matchers)) <= series[0]["metric"].keys(), expression
            present |= series[0]["metric"].keys()
        grouped = re.findall(r"\w+", " ".join(re.findall(r"\b(?:by|on) \((.*?)\)", expression)))
        assert {*shown, *grouped} <= present, expression


def test_a_stopped_service_fails_its_health_check_and_raises_alerts(containers, labelled):
    """It comes last, as the service stays down."""
    containers.processes["query-strategy"].terminate()
    assert containers.processes["query-strategy"].wait() == 0
    assert not containers.healthy("query-strategy")
    until(lambda: containers.query('ALERTS{alertname="WhichnextServiceDown", job="whichnext-query-strategy"}'))
    until(lambda: containers.query('ALERTS{alertname="WhichnextWorkerUnreachable", service="query-strategy"}'))
    assert containers.healthy("coordinator")

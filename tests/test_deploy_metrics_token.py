import httpx
import pytest

from tests.support.client import refusal
from tests.support.deployment import TOKEN, Deployment
from whichnext.shared.errors import Invalid
from whichnext.shared.http.guard import Access
from whichnext.shared.settings import Settings


def call(url, token, method="GET"):
    return httpx.request(method, url, headers={"Authorization": f"Bearer {token}".strip()}, trust_env=False)


def test_the_metrics_token_opens_the_metrics_of_every_service_and_nothing_else(tmp_path):
    with Deployment(tmp_path, split=True, metrics_token="for-prometheus\n") as running:
        for url in (running.url, *running.workers.values()):
            assert "whichnext_http_requests_total" in call(f"{url}/metrics", "for-prometheus").text
            refusal(call(f"{url}/metrics", "for-another"), 401)
            refusal(call(f"{url}/catalog", "for-prometheus", "POST"), 401)
            refusal(call(f"{url}/projects", "for-prometheus"), 401)


def test_without_a_metrics_token_an_empty_one_opens_nothing(deployment):
    for url in (deployment.url, *deployment.workers.values()):
        refusal(call(f"{url}/metrics", ""), 401)


def test_the_servers_token_is_refused_as_the_metrics_token():
    with pytest.raises(Invalid, match="would open everything"):
        Access.of(Settings(token=TOKEN, metrics_token=TOKEN))

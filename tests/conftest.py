import importlib.util
import os
import uuid

import pytest

from tests.support import palette, postgres
from tests.support import s3 as s3_server
from tests.support.deployment import Deployment
from whichnext.services.feature_extraction.registry import ENCODERS
from whichnext.services.feature_extraction.vit import encoders, weights
from whichnext.shared.errors import Unavailable
from whichnext.shared.settings import Settings

ENCODERS.members.update(palette.KINDS)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"No test may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def postgres_cluster():
    if not postgres.programs():
        pytest.skip("PostgreSQL or psycopg is not installed. Run .ci/install-postgres, and install the extra.")
    with postgres.Cluster(durable=False) as cluster:
        yield cluster


@pytest.fixture
def postgres_url(postgres_cluster):
    """Of a new, empty database."""
    return postgres_cluster.database()


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    """Of a new, empty database of each kind."""
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else f"sqlite:///{tmp_path / 'x.db'}"


@pytest.fixture(scope="session", params=["one-process", "split"])
def deployment(request, tmp_path_factory):
    """Every test that uses it runs twice: as `serve` runs, and with the workers as HTTP services.

    Those keep their data in PostgreSQL and S3, where these are installed. CI fails without them.
    """
    split, shared = request.param == "split", {}
    if split and postgres.programs():
        shared["database_url"] = request.getfixturevalue("postgres_cluster").database()
    if split and s3_server.WEED.exists() and importlib.util.find_spec("obstore"):
        shared["store_url"] = request.getfixturevalue("s3").url()
    with Deployment(tmp_path_factory.mktemp("deployment"), split=split, **shared) as running:
        yield running


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with s3_server.running(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def project(deployment):
    """A client below a new project with the classes red, green and blue."""
    return deployment.project(classes=["red", "green", "blue"])


@pytest.fixture
def external(deployment):
    return deployment.project(classes=["a", "b", "c"], encoder="external")


@pytest.fixture
def folder(deployment):
    """An empty folder below an allowed root."""
    path = deployment.root / uuid.uuid4().hex
    path.mkdir()
    return path


def _downloaded(source, *names):
    try:
        return [weights.Weights(None, Settings().cache).file(source, name) for name in names][0].parent  # noqa: RUF015
    except Unavailable as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def dinov2_weights():
    return _downloaded(encoders.DINOV2_SMALL, weights.CHECKPOINT, "config.json")


@pytest.fixture(scope="session")
def siglip2_weights():
    return _downloaded(encoders.SIGLIP2_BASE, weights.CHECKPOINT, weights.TOKENIZER, "config.json")


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    """Compiled encoders, built afresh by each run of the suite."""
    return tmp_path_factory.mktemp("cache")

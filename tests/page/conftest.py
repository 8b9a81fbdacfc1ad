from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.page.visitor import Visitor
from tests.support.browser import CHROMIUM, chromium
from tests.support.deployment import Deployment

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def deployment(tmp_path_factory):
    """The page cannot tell a split deployment from this one."""
    with Deployment(tmp_path_factory.mktemp("deployment")) as running:
        yield running


@pytest.fixture(scope="package")
def browser():
    if CHROMIUM is None:
        pytest.skip("There is no chromium on PATH.")
    with chromium() as running:
        yield running


@pytest.fixture
def visitor(browser):
    """Makes visitors, each with a browser profile. None may meet an unexpected error, or call another host."""
    made = []

    def make(**options):
        made.append(Visitor(stack.enter_context(browser.new_context(**options))))
        return made[-1]

    with ExitStack() as stack:
        yield make
    for one in made:
        assert [error for error in one.errors if not any(text in error for text in one.expected)] == []
        assert len({urlsplit(request.url.removeprefix("blob:")).netloc for request in one.requests}) == 1


@pytest.fixture
def me(visitor):
    return visitor()

from contextlib import ExitStack

import pytest

from testkit.site import running_site
from tests.node.apps.browser import Person, running_chromium


@pytest.fixture(scope="session")
def site(tmp_path_factory, campplus, speech):
    with running_site(tmp_path_factory.mktemp("site"), campplus) as running:
        yield running


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    """Not for the whole run, because Playwright keeps an event loop running in this thread."""
    with running_chromium(tmp_path_factory.mktemp("chromium")) as running:
        yield running


@pytest.fixture
def person(chromium, site):
    site.dice.seed(0)
    someone = Person(chromium, site)
    yield someone
    site.reset_options()
    someone.leave()


@pytest.fixture
def another(chromium, site):
    """Gives someone with a browser of their own, each time that it is called."""
    with ExitStack() as leaving:

        def arrive():
            someone = Person(chromium, site)
            leaving.callback(someone.leave)
            return someone

        yield arrive

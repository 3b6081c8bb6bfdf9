"""What several files of these tests need, and takes minutes to make."""

import pytest
from roots import make


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    make("deb", f"BUILD={folder}")
    [made] = folder.glob("deb/hookline_*.deb")
    return made

import pytest
from node_driver import Rig


@pytest.fixture
def rig(tmp_path_factory):
    """Makes nodes, in folders whose paths are short enough for a socket."""
    made = []

    def make(**shape):
        made.append(Rig(tmp_path_factory.mktemp("n"), **shape))
        return made[-1]

    yield make
    for each in made:
        each.close()

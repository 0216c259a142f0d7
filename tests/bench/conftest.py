import pytest
from launcher import Mpi, Nccl


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: needs 18 GiB of memory; runs only with -m slow")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and item.config.option.markexpr != "slow":
        pytest.skip("runs only with -m slow")


@pytest.fixture
def mpi():
    return Mpi()


@pytest.fixture
def nccl(tmp_path):
    return Nccl(tmp_path)


@pytest.fixture(params=["mpi", "nccl"])
def backend(request):
    return request.getfixturevalue(request.param)

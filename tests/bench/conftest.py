import pytest
from launcher import Mpi, Nccl


@pytest.fixture
def mpi():
    return Mpi()


@pytest.fixture
def nccl(tmp_path):
    return Nccl(tmp_path)


@pytest.fixture(params=["mpi", "nccl"])
def backend(request):
    return request.getfixturevalue(request.param)

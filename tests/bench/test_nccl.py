"""What only the NCCL backend has. The stand-ins' modelled time makes timings exact."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from launcher import BENCH, BUILD, ROOT, execute, rows_of

LATENCY, BANDWIDTH = 5e-6, 25e6


@pytest.mark.parametrize("flags", ["-R 1", "-R 2", "--managed", "--scalar device", "-G 2", "-m 3"])
def test_buffers_scalars_graphs_and_groups(nccl, flags):
    rows = nccl.rows(4, f"--collective all -o mulsum -b 1K -e 2K -n 2 {flags}")
    assert [row["wrong"] for row in rows] == [0] * 40


@pytest.mark.parametrize("flags", ["", "-n 3", "-G 4", "-G 2 -n 3", "-m 5", "--cold", "-z 2",
                                   "-z 3", "-a 0", "-a 2", "-a 3"])
def test_only_the_operation_is_timed(nccl, flags):
    for row in nccl.rows(2, f"-b 512 -e 512 {flags}"):
        assert row["time_seconds"] == pytest.approx(LATENCY + 512 / BANDWIDTH, rel=1e-3)


@pytest.mark.parametrize("share, top", [(1, 256 << 10), (0.9, 256 << 10), (0.01, 16 << 10)])
def test_a_probe_reads_the_slowest_link(nccl, share, top):
    nccl.plant(4, f"slow {share}")
    rows = nccl.rows(4, "--ladder")
    assert (rows[0]["size_bytes"], rows[-1]["size_bytes"]) == (8, top)
    assert rows[-1]["bus_bandwidth_bytes_per_second"] == pytest.approx(share * BANDWIDTH, rel=1e-3)


def test_a_probe_allocates_only_what_it_reaches(nccl):
    nccl.write("memory", str(1 << 20))
    assert nccl.rows(2, "--ladder")[-1]["size_bytes"] == 256 << 10


def by_hand(nccl, members, flags):
    """Starts one process per (GPUs, environment), without MPI."""
    def start(rank):
        gpus, environment = members[rank]
        return execute([BENCH, "--backend", "nccl", "--json", "-g", str(gpus), *flags.split(),
                        "--rendezvous", str(nccl.node / "meet"), "--process-rank", str(rank),
                        "--processes", str(len(members))], {**nccl.environment, **environment})
    with ThreadPoolExecutor(len(members)) as pool:
        return list(pool.map(start, range(len(members))))


def test_processes_with_different_gpu_counts_on_two_nodes(nccl):
    other = nccl.node / "other"
    other.mkdir()
    (other / "gpus").write_text("GPU-x\nGPU-y\nGPU-z\n")
    (other / "fault.GPU-x").write_text("slow-net 0.5")
    (other / "fault.GPU-y").write_text("corrupt-net")
    far = {"WEFT_STANDIN_DIR": str(other), "CUDA_VISIBLE_DEVICES": "GPU-z,GPU-y,GPU-x",
           "NCCL_TESTS_DEVICE": "0"}
    results = by_hand(nccl, [(2, {}), (3, far)], "--ladder")
    assert [result.returncode for result in results] == [2, 2]
    top = rows_of(results[0])[-1]
    assert (top["ranks"], top["num_processes"], top["first_wrong_rank"]) == (5, 2, 3)
    assert top["bus_bandwidth_bytes_per_second"] == pytest.approx(BANDWIDTH / 2, rel=1e-3)
    assert not list((nccl.node / "meet").iterdir())


def test_two_ranks_on_one_gpu_are_the_users_mistake(nccl):
    for result in by_hand(nccl, [(1, {"NCCL_TESTS_DEVICE": "0"})] * 2, "-e 1K"):
        assert result.returncode == 3 and "Duplicate GPU" in result.stderr


def test_a_network_error_ends_the_run(nccl):
    nccl.plant(2, "error")
    result = nccl.run(2, "-e 1K")
    assert result.returncode == 2 and "network error" in result.stderr


@pytest.mark.parametrize("name, value, reason", [("nccl-version", "21805", "needs NCCL 2.24"),
                                                 ("sm", "80", "only from sm_90")])
def test_an_old_nccl_or_gpu_lacks_only_fp8_reductions(nccl, name, value, reason):
    nccl.write(name, value)
    named = nccl.run(2, "-d f8e4m3,half -e 1K --json")
    assert named.returncode == 3 and reason in named.stderr
    assert {row["datatype"] for row in rows_of(named)} == {"float16"}
    assert len(nccl.rows(2, "--collective all_reduce,broadcast -d all -e 1K")) == 2 * (10 + 12)


def test_the_module_links_only_to_what_nccl_2_18_has(nccl):
    listing = subprocess.check_output(["nm", "-Du", BUILD / "lib/weft/libweft_nccl.so"], text=True)
    assert {word for word in listing.split() if word.startswith("nccl")} == {
        "nccl" + name for name in """AllGather AllReduce Broadcast CommCount CommDestroy
        CommGetAsyncError CommInitRank CommUserRank GetErrorString GetLastError GetUniqueId
        GetVersion GroupEnd GroupStart Recv RedOpCreatePreMulSum RedOpDestroy Reduce ReduceScatter
        Send""".split()}


def test_the_control_shows_a_slow_gpu(nccl):
    nccl.plant(2, "slow-compute 0.5")
    first, second = nccl.run(2, "--control").stdout.splitlines()
    assert "GPU 0: copy 1 TB/s" in first and "GPU 1: copy 500 GB/s" in second
    if any((BUILD / "standins").glob("libcublas*")):
        assert "500.0 TFLOP/s" in first and "250.0 TFLOP/s" in second


STRICTNESS = """
import glob, os
from ctypes import *
folder = os.environ["LD_LIBRARY_PATH"]
cuda, nccl = CDLL(glob.glob(folder + "/libcudart.*")[0]), CDLL(folder + "/libnccl.so.2")
class Id(Structure): _fields_ = [("bytes", c_byte * 128)]
def new(make, *arguments):
    handle = c_void_p()
    assert make(byref(handle), *arguments) == 0
    return handle
stream, memory, unique = new(cuda.cudaStreamCreateWithFlags, 0), new(cuda.cudaMalloc, 8), Id()
nccl.ncclGetUniqueId(byref(unique))
"""


@pytest.mark.parametrize("code, status", [
    ("string_at(memory, 1)", -11),
    ("""
host = new(cuda.cudaMallocHost, 8)
cuda.cudaMemsetAsync(memory, 7, 8, stream); cuda.cudaMemcpyAsync(host, memory, 8, 2, stream)
assert string_at(host, 1) == b"\\0"
assert cuda.cudaStreamQuery(stream) == 0 and string_at(host, 1) == b"\\7"
""", 0),
    ("""
new(nccl.ncclCommInitRank, 1, unique, 0)
assert nccl.ncclCommInitRank(byref(c_void_p()), 1, unique, 0) != 0
""", 0),
    ("""
comms = [c_void_p(), c_void_p()]
nccl.ncclGroupStart()
for rank in 0, 1:
    cuda.cudaSetDevice(rank); nccl.ncclCommInitRank(byref(comms[rank]), 2, unique, rank)
assert nccl.ncclGroupEnd() == 0
assert nccl.ncclAllReduce(memory, memory, 1, 7, 0, comms[0], stream) == 5
""", 0)], ids=["unreadable", "deferred", "single-use id", "grouped"])
def test_the_stand_ins_are_strict(nccl, code, status):
    result = execute([sys.executable, "-c", STRICTNESS + code], nccl.environment)
    assert result.returncode == status, result.stderr


def test_the_gpu_check_folder_works_elsewhere(nccl):
    packed = execute([ROOT / "tests/gpu_check/pack", nccl.node / "packed"],
                     {"WEFT_TEST_BUILD": str(BUILD)})
    assert packed.returncode == 0, packed.stderr
    folder = shutil.move(nccl.node / "packed", nccl.node / "moved here")
    assert not list(folder.rglob("libnccl*"))
    result = execute([folder / "run", "kernels", "bench"], nccl.environment)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "4 passed, 0 failed" in result.stdout

    nccl.plant(1, "corrupt")
    assert "1 failed" in execute([folder / "run", "bench-one-rank"], nccl.environment).stdout
    nccl.write("gpus", "")
    result = execute([folder / "run"], nccl.environment)
    assert result.returncode == 3 and "no usable GPU" in result.stderr

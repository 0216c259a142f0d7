"""One suite for both backends."""

import itertools

import pytest
from launcher import rows_of

WIDTHS = {"int8": 1, "uint8": 1, "int32": 4, "uint32": 4, "int64": 8, "uint64": 8, "float16": 2,
          "bfloat16": 2, "float32": 4, "float64": 8, "fp8_e4m3": 1, "fp8_e5m2": 1}
OPERATIONS = ["sum", "prod", "min", "max", "avg", "mulsum"]
REDUCING = ["all_reduce", "reduce", "reduce_scatter"]
ROOTED = ["reduce", "broadcast", "gather", "scatter"]
SPLIT = ["all_gather", "reduce_scatter", "gather", "scatter", "alltoall", "alltoallv"]
COLLECTIVES = sorted({*REDUCING, *ROOTED, *SPLIT, "sendrecv"})


def combinations(ranks):
    for name in COLLECTIVES:
        yield from itertools.product([name], WIDTHS, OPERATIONS if name in REDUCING else ["none"],
                                     range(ranks) if name in ROOTED else [None], ["out", "in"])


@pytest.mark.parametrize("ranks", [1, 2, 3, 4, 5])
def test_every_combination_is_exact(backend, ranks):
    size = 20005
    rows = backend.rows(ranks, f"--collective all -d all -o all -r -1 -b {size} -e {size} -n 1")
    keys = [(r["test_name"], r["datatype"], r["op"], r["root"], r["placement"]) for r in rows]
    assert len(keys) == len(set(keys)) and set(keys) == set(combinations(ranks))
    for row in rows:
        assert row["wrong"] == 0, row
        name, width = row["test_name"], WIDTHS[row["datatype"]]
        parts = ranks if name in SPLIT else 1
        count = size // ranks // 16 * 16 // width if name in SPLIT else size // width
        assert (row["count"], row["size_bytes"]) == (count, count * width * parts)
        factor = {"all_reduce": 2 * (ranks - 1) / ranks}.get(
            name, (ranks - 1) / ranks if name in SPLIT else 1)
        assert row["bus_bandwidth_bytes_per_second"] == pytest.approx(
            factor * row["size_bytes"] / row["time_seconds"])


@pytest.mark.parametrize("flags", ["-u 3 -z 1", "-z 2 -a 0 -w 2", "-z 3 -a 3 -c 2"])
def test_tiny_sizes_misaligned_buffers_and_blocking(backend, flags):
    rows = backend.rows(3, f"--collective all -d half -b 1 -e 256 -f 4 -n 2 {flags}")
    assert [row["wrong"] for row in rows] == [0] * (10 * 5 * 2)


@pytest.mark.parametrize("fault, wrong, index",
                         [("corrupt", 1, 8192), ("swap", 8192, 0), ("stale", 16384, 0)])
def test_wrong_data_on_the_last_rank_is_placed(backend, fault, wrong, index):
    backend.plant(4, fault)
    result = backend.run(4, "-b 64K -e 64K -u 1 -n 1 --json")
    assert result.returncode == 2
    assert [(row["wrong"], row["first_wrong_rank"], row["first_wrong_index"])
            for row in rows_of(result)] == [(wrong, 3, index)] * 2
    assert f"wrong data on rank 3 at index {index} " in result.stderr


def test_sampling_says_why_it_stopped(backend):
    (fixed,) = backend.rows(2, "-e 1K -n 7 -c 0 --placement in")
    assert (fixed["samples"], fixed["stop_reason"], fixed["wrong"]) == (7, "count", None)
    (row,) = backend.rows(2, "-e 1K --placement out --cold")
    assert row["samples"] >= 3 and row["stop_reason"] in ("converged", "budget")
    assert 0 < row["min_time_seconds"] <= row["time_seconds"] <= row["p99_time_seconds"]
    assert 0 <= row["imbalance_ratio"] < 1


def test_a_failing_collective_keeps_the_others_results(backend):
    result = backend.run(2, "--collective reduce,all_gather -r 2 -e 1K -n 1 --json")
    assert result.returncode == 3
    assert "there is no root 2 among 2 ranks" in result.stderr
    assert [row["test_name"] for row in rows_of(result)] == ["all_gather"] * 2


def test_more_than_memory_holds_is_refused_at_once(backend):
    result = backend.run(3, "-e 1024G --json")
    assert (result.returncode, result.stdout) == (3, "")
    assert result.stderr.count("cannot hold two buffers") == 1


def test_a_hang_ends_at_the_timeout(backend):
    backend.plant(2, "hang")
    result = backend.run(2, "-e 1K -T 1")
    assert result.returncode == 2
    assert "no progress" in result.stderr


def test_what_has_no_meaning_is_refused(backend):
    result = backend.run(1, {"mpi": "-G 2", "nccl": "--mpi-op user"}[backend.name])
    assert result.returncode == 3
    assert "has no meaning on the" in result.stderr


def test_user_defined_reductions_run_beside_mpis_own(mpi):
    rows = mpi.rows(3, "--mpi-op both -d all -o all -b 9000 -e 9000 -n 1 --placement out")
    assert [(row["user_defined_op"], row["wrong"]) for row in rows] == [(False, 0), (True, 0)] * 72


@pytest.mark.slow
@pytest.mark.parametrize("collective", COLLECTIVES)
def test_more_elements_than_an_int_holds(mpi, collective):
    """Needs 17 GiB of free memory."""
    count = 2**31 + (32 if collective in SPLIT else 8)
    rows = mpi.rows(2, f"--collective {collective} -d int8 -b {count} -e {count} -r 1 -n 1")
    assert [(row["size_bytes"], row["wrong"]) for row in rows] == [(count, 0)] * 2

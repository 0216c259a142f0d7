"""weft-bench's flags and formats."""

import csv
import json
import re

import pytest
from launcher import BENCH, execute, rows_of


@pytest.mark.parametrize("flags, complaint", [
    ("-b 0", "never grows"), ("-b 2M -e 1M", "above the largest"), ("-b 1X", "no size"),
    ("-i 1", "number of sizes"), ("-i 0", "never ends"), ("-f 0", "--stepfactor"),
    ("-n 0", "--iters"), ("-N 0", "--run_cycles"), ("-d quad", "none of float32"),
    ("--collective hypercube", "none of all_reduce"), ("-R 1 --managed", "choose -R or"),
    ("--backend gloo", "none of nccl, mpi"), ("--json --csv", "not both"), ("-g 2", "no meaning"),
    ("--nonsense", "--nonsense"), ("-t 8", "use -g"), ("--processes 2", "need --rendezvous"),
    *((f"-{flag} 1", f"-{flag},--") for flag in "JCKMxDVpy"),
])
def test_bad_arguments_are_named(flags, complaint):
    result = execute([BENCH, *flags.split()], {"WEFT_BACKEND": "mpi"})
    assert (result.returncode, result.stdout) == (3, "")
    assert complaint in result.stderr


def test_a_line_of_json_has_the_fixed_keys(mpi):
    row = json.loads(mpi.run(2, "-e 1K --placement out --json").stdout)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", row["timestamp"])
    assert row.items() >= {"test_name": "all_reduce", "test_category": "network",
                           "num_processes": 2, "process_rank": 0}.items()
    assert row["test_config"].items() >= {"size_bytes": 1024, "datatype": "float32", "op": "sum",
                                          "placement": "out", "backend": "mpi"}.items()
    assert len(row["test_config"]["nodes"]) == 2
    assert row["metrics"].keys() >= {"time_seconds", "algorithm_bandwidth_bytes_per_second",
                                     "bus_bandwidth_bytes_per_second", "samples", "wrong"}


def test_a_pasted_command_gives_the_familiar_table(mpi):
    lines = mpi.run(2, "-b 8 -e 128 -f 2 -g 1 -t 1 -c 1 -n 20 -w 5 -z 0 -p 0 -o sum -d half "
                       "-I 1 -S 1").stdout.splitlines()
    half = ["time", "algbw", "busbw", "#wrong", "i_min", "i_max", "i_p99", "i_cv%"]
    assert ["#", "size", "count", "type", "redop", "root", *half, *half, "timestamp"] in [
        line.split() for line in lines]
    rows = [line.split() for line in lines if not line.startswith("#")]
    assert [row[:5] for row in rows] == [[str(8 << i), str(4 << i), "half", "sum", "-1"]
                                         for i in range(5)]
    assert {len(row) for row in rows} == {23}
    assert "# Out of bounds values : 0 OK" in lines


def test_a_factor_of_one_steps_by_a_mebibyte_and_c_needs_no_value(mpi):
    result = mpi.run(1, "-c -b 0 -e 2.5M -f 1 -n 1 --placement in --csv")
    assert [(row["size_bytes"], row["wrong"]) for row in csv.DictReader(
        result.stdout.splitlines())] == [("0", "0"), ("1048576", "0"), ("2097152", "0")]


def test_options_come_from_variables_and_a_file_without_mpirun(tmp_path):
    config = tmp_path / "weft.toml"
    config.write_text('backend = "mpi"\nmaxbytes = "1K"\niters = 9\ncheck = false\n'
                      'datatype = ["half", "int8"]\nplacement = "out"\n')
    result = execute([BENCH, "--json", "--config", config], {"WEFT_ITERS": "2"})
    assert [(row["datatype"], row["samples"], row["wrong"]) for row in rows_of(result)] == [
        ("float16", 2, None), ("int8", 2, None)]


def test_a_bandwidth_floor_fails_the_run(mpi):
    mpi.environment = {"NCCL_TESTS_MIN_BW": "100000"}
    result = mpi.run(2, "-e 1K")
    assert result.returncode == 2
    assert re.search(r"# Avg bus bandwidth    : \S+ FAILED", result.stdout)

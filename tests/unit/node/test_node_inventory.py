import json
import shutil
import subprocess

import pytest
from node_driver import DRIVER, until


def probed(inventory):
    return {rail["index"]: rail["name"] for rail in inventory["rails"] if not rail["unusable"]}


@pytest.mark.parametrize("shape, rails", [
    ({"nics": 8, "storage": 4}, {i: f"mlx5_{i}" for i in range(8)}),
    ({"nics": 8, "storage": 2, "flat": True}, {i: f"mlx5_{i}" for i in range(8)}),
    ({"nics": 4, "storage": 1}, {2 * i: f"mlx5_{i}" for i in range(4)}),
    ({"nics": 1, "storage": 2}, {0: "mlx5_0"}),
    ({"nics": 16}, {i: f"mlx5_{2 * i}+mlx5_{2 * i + 1}" for i in range(8)}),
])
def test_each_gpu_gets_its_nearest_nics(rig, shape, rails):
    assert probed(rig(**shape).inventory()) == rails


def test_rails_keep_their_numbers_through_losses_and_a_restart(rig):
    node = rig().serve()
    before = node.ask("inventory")
    node.stop()
    node.remove_gpu(2)
    node.remove_nic(5)
    node.set_port(6, gbps=200)
    node.set_port(7, up=False)
    after = node.serve().ask("inventory")
    assert probed(after) == {i: f"mlx5_{i}" for i in (0, 1, 3, 4, 6)}
    assert after["hardware"] == before["hardware"]
    assert [gpu["uuid"] for gpu in after["gpus"]] == node.uuids
    assert [gpu["index"] for gpu in after["gpus"] if gpu["missing"]] == [2]
    assert [rail["index"] for rail in after["rails"] if rail["down"]] == [5, 7]
    assert after["rails"][6]["line_rate"] == 25e9
    assert node.inventory() == after


def test_a_gpu_missing_from_the_first_day_leaves_the_node_among_its_peers(rig):
    on_bus, off_bus = rig(), rig()
    hardware = on_bus.inventory()["hardware"]
    on_bus.remove_gpu(3, from_bus=False)
    off_bus.remove_gpu(3)
    assert [gpu["index"] for gpu in on_bus.inventory()["gpus"] if gpu["missing"]] == [3]
    assert on_bus.inventory()["hardware"] == off_bus.inventory()["hardware"] == hardware


def test_another_containers_gpus_are_not_missing(rig):
    node = rig()
    for gpu in set(range(8)) - {5}:
        node.hide_gpu(gpu)
    assert [gpu["uuid"] for gpu in node.inventory()["gpus"]] == [node.uuids[5]]
    assert probed(node.inventory()) == {0: "mlx5_5"}
    shutil.rmtree(node.folder / "dev/infiniband")
    assert probed(node.inventory("--interface", "lo")) == {0: "lo"}


def test_a_broken_driver_does_not_make_an_mpi_node(rig):
    node = rig()
    node.break_driver()
    inventory = node.inventory()
    assert (inventory["backend"], probed(inventory)) == ("BACKEND_NCCL", {})
    assert "mismatch" in inventory["driver_fault"]
    assert not any(gpu["missing"] for gpu in inventory["gpus"])
    assert node.inventory("--ignore-gpus")["backend"] == "BACKEND_MPI"


def test_what_is_left_alone_is_visible(rig):
    node = rig(gpus=4, nics=4)
    node.set_gpu(1, mig=1)
    node.set_gpu(2, compute_mode=3, fabric_cluster=7)
    assert set(probed(node.inventory())) == {0, 3}
    text = node.run("render").stdout
    assert all(words in text for words in ("MIG mode", "exclusive", "NVLink between nodes"))


def test_nccls_version_decides_pairing(rig):
    node = rig(gpus=1, nics=1)
    node.set_versions(nccl="2.21.5")
    assert node.serve().ask("inventory")["pairing_key"] == "NCCL 2.21.5"
    node.set_versions(nccl="2.9.9")
    until(lambda: "older" in node.ask("inventory")["gpus"][0]["unusable"])


def test_the_site_can_choose_the_rails(rig):
    node = rig(gpus=4, nics=4, storage=4)
    assert probed(node.inventory("--rail", "0=mlx5_1", "--rail", "1=mlx5_0:1+mlx5_4",
                                 "--rail", "3=none")) == {0: "mlx5_1", 1: "mlx5_0+mlx5_4",
                                                          2: "mlx5_2"}
    (node.folder / "etc").mkdir()
    (node.folder / "etc/nccl.conf").write_bytes(
        b"# site\r\n NCCL_IB_HCA =^mlx5_0,mlx5_1,mlx5_2,mlx5_3\r\n")
    assert probed(node.inventory()) == {i: f"mlx5_{i + 4}" for i in range(4)}


def test_signs_are_read_on_a_busy_node_and_counting_is_no_change(rig):
    node = rig(gpus=2, nics=2)
    node.start_process(0)
    node.enable_acs()
    before = node.serve().ask("inventory")
    assert before["gpus"][0]["acs_redirect"]
    node.raise_counter(0, "port_xmit_discards", by=1000)
    node.raise_counter(1, "link_downed", by=3)
    after = until(lambda: (now := node.ask("inventory"))["signs"] and now)
    assert after == {**before, "signs": ["the link of mlx5_1 is flapping"]}


def test_without_gpus_each_interface_is_a_rail(rig):
    node = rig(gpus=0, nics=2, storage=1)
    assert probed(node.inventory()) == {0: "mlx5_0", 1: "mlx5_1"}
    assert node.inventory()["notes"] == ["in no rail: mlx5_2 (MT4125 Ethernet, 100 Gb/s)"]
    assert probed(node.inventory("--no-rdma")) == {0: "ib0", 1: "ib1"}
    node.set_port(0, up=False)
    named = node.inventory("--interface", "ib1", "--interface", "ib0", "--interface", "none0")
    assert [rail["unusable"] for rail in named["rails"]] == ["", "ib0 is down", "none0 is missing"]


def test_real_virtual_interfaces_state_no_rate(tmp_path):
    script = ("mount -t sysfs none /sys && ip link add name a type veth peer name b && "
              "ip addr add 10.0.0.1/24 dev a && for i in lo a b; do ip link set dev $i up; done && "
              'until ip link show dev a | grep -q "state UP"; do :; done && exec "$@"')
    output = subprocess.check_output(
        ["unshare", "-rnm", "sh", "-c", script, "sh", DRIVER, "inventory", "--ignore-gpus",
         "--run-dir", tmp_path, "--interface", "a", "--interface", "lo", "--interface", "b"])
    assert [(rail["line_rate"], rail["unusable"]) for rail in json.loads(output)["rails"]] == [
        (0, ""), (0, ""), (0, "b has no IP address")]

"""A made-up GPU node for tests: a sysfs tree, and the files that the stand-ins answer from."""

import os
import shutil
import socket
import struct
import subprocess
import time
import uuid
from pathlib import Path

BUILD = Path(os.environ.get("WEFT_TEST_BUILD", Path(__file__).parents[3] / "build")).resolve()
STANDINS = BUILD / "standins"

CLOCK_EVENTS = {None: 0, "power cap": 0x4, "heat": 0x48, "power brake": 0x88}
COUNTERS = ["link_downed", "link_error_recovery", "port_rcv_errors", "port_xmit_discards",
            "symbol_error"]


def write(path, value):
    """Replaces a file in one step, because the agent may be reading it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.draft")
    draft.write_bytes(value if isinstance(value, bytes) else str(value).encode())
    draft.replace(path)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def field(number, *parts):
    """A length-delimited protobuf field."""
    body = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    size, length = len(body), b""
    while size >= 128:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + body


class StandinNode:
    """NIC i is mlx5_i. GPUs and NICs are spread evenly over PCIe switches.

    `storage` adds Ethernet RDMA ports, which come first in each switch and belong to no rail.
    `flat` gives each device its own root complex, as virtual machines do.
    """

    def __init__(self, folder, name="node", gpus=8, nics=8, storage=0, gbps=400, flat=False,
                 model="NVIDIA H100 80GB HBM3"):
        self.name = name
        self.folder = Path(folder).resolve()
        self.sysfs = self.folder / "sys"
        self.uuids = [f"GPU-{uuid.uuid5(uuid.NAMESPACE_DNS, f'{name}.{i}')}" for i in range(gpus)]
        self.kubelet = None
        self._flat = flat
        self._switches = max(1, min(gpus, nics) or gpus)
        self._used = [0] * self._switches
        self._listed = list(self.uuids)
        self._kubelet_socket = ""
        self._slurmd = None

        for i in range(storage):
            self._add_nic(f"mlx5_{nics + i}", i % self._switches, "MT4125", "Ethernet", 100)
        self._gpu_devices = [self._add_gpu(i, i * self._switches // gpus, model)
                             for i in range(gpus)]
        for i in range(nics):
            self._add_nic(f"mlx5_{i}", i * self._switches // nics, "MT4129", "InfiniBand", gbps)
        if nics:
            (self.folder / "dev/infiniband").mkdir(parents=True)
        write(self.sysfs / "class/net/lo/operstate", "unknown\n")
        self._list_gpus()
        self.set_versions(driver="580.65.06", kernel="6.8.0-60")
        self.set_transport()

    def flags(self, poll_interval="100ms"):
        """For `weftd agent` and `weftd inventory`, besides --node and --run-dir."""
        return ["--sysfs", str(self.sysfs), "--poll-interval", poll_interval,
                *(["--kubelet-socket", self._kubelet_socket] if self._kubelet_socket else [])]

    def environment(self):
        """To add to the agent's."""
        libraries = [STANDINS / "nvml", STANDINS, STANDINS / "nvml/nccl-version-only"]
        return {"WEFT_STANDIN_DIR": str(self.folder),
                "LD_LIBRARY_PATH": ":".join(map(str, libraries))}

    def close(self):
        self.stop_kubelet()
        self.stop_slurmd()

    # Building the tree

    def _add_pci(self, switch, vendor, device, kind, driver):
        slot, bus = self._used[switch], 0x10 + 0x18 * switch
        self._used[switch] += 1
        address = f"0000:{bus + 3 + slot:02x}:00.0"
        above = f"pci0000:{bus + 3 + slot:02x}" if self._flat else (
            f"pci0000:{bus:02x}/0000:{bus:02x}:01.0/0000:{bus + 1:02x}:00.0/"
            f"0000:{bus + 2:02x}:{slot:02x}.0")
        path = self.sysfs / "devices" / above / address
        for name, value in {"vendor": vendor, "device": device, "class": kind,
                            "numa_node": 2 * switch // self._switches, "current_link_width": 16,
                            "current_link_speed": "32.0 GT/s PCIe"}.items():
            write(path / name, f"{value}\n")
        link(path / "driver", f"drivers/{driver}")
        link(self.sysfs / "bus/pci/devices" / address, path)
        return path

    def _add_gpu(self, gpu, switch, model):
        device = self._add_pci(switch, "0x10de", "0x2330", "0x030200", "nvidia")
        self._gpu(gpu, "model", model)
        self._gpu(gpu, "pci-address", device.name)
        write(self.folder / f"dev/nvidia{gpu}", "")
        return device

    def _add_nic(self, name, switch, model, link_layer, gbps):
        device = self._add_pci(switch, "0x15b3", f"{int(model[2:]):#x}", "0x020700", "mlx5_core")
        card, interface = self._card(name), name.replace("mlx5_", "ib")
        link(card / "device", device)
        write(card / "hca_type", f"{model}\n")
        write(card / "fw_ver", "28.41.1000\n")
        write(card / "ports/1/link_layer", f"{link_layer}\n")
        write(card / "ports/1/gids/0", f"fe80:0000:0000:0000:a088:c203:0000:00{device.name[5:7]}\n")
        write(device / "net" / interface / "dev_port", "0\n")
        (device / "infiniband" / name).mkdir(parents=True)
        link(self.sysfs / "class/net" / interface / "device", device)
        for counter in COUNTERS:
            write(card / "ports/1/counters" / counter, "0\n")
        self.set_port(name, up=True, gbps=gbps, mtu=4092)

    def _card(self, nic):
        return self.sysfs / "class/infiniband" / (nic if isinstance(nic, str) else f"mlx5_{nic}")

    def _gpu(self, gpu, name, value):
        write(self.folder / "nvml" / self.uuids[gpu] / name, value)

    def _list_gpus(self):
        write(self.folder / "gpus", "".join(f"{each}\n" for each in self._listed))

    # NICs, by number or by name

    def set_port(self, nic, up=None, gbps=None, mtu=None, firmware=None, pcie_width=None):
        card = self._card(nic)
        interface = self.sysfs / "class/net" / card.name.replace("mlx5_", "ib")
        if gbps is not None:
            write(card / "ports/1/rate", f"{gbps} Gb/sec (4X NDR)\n")
            write(interface / "speed", f"{gbps * 1000}\n")
        if up is not None:
            write(card / "ports/1/phys_state", "5: LinkUp\n" if up else "2: Polling\n")
            write(card / "ports/1/state", "4: ACTIVE\n" if up else "1: DOWN\n")
            write(interface / "operstate", "up\n" if up else "down\n")
        if mtu is not None:
            write(interface / "mtu", f"{mtu}\n")
        if firmware is not None:
            write(card / "fw_ver", f"{firmware}\n")
        if pcie_width is not None:
            write(card / "device/current_link_width", f"{pcie_width}\n")

    def raise_counter(self, nic, counter, by=1):
        file = self._card(nic) / "ports/1/counters" / counter
        write(file, f"{int(file.read_text()) + by}\n")

    def remove_nic(self, nic):
        card = self._card(nic)
        shutil.rmtree(card.rename(self.folder / "removed"))
        shutil.rmtree(self.sysfs / "class/net" / card.name.replace("mlx5_", "ib"))

    # GPUs

    def remove_gpu(self, gpu, from_bus=True):
        """The driver no longer lists it."""
        self._listed.remove(self.uuids[gpu])
        if from_bus:
            (self.sysfs / "bus/pci/devices" / self._gpu_devices[gpu].name).unlink()
            (self.folder / f"dev/nvidia{gpu}").unlink()
        self._list_gpus()

    def hide_gpu(self, gpu):
        """It belongs to another container."""
        (self.folder / f"dev/nvidia{gpu}").unlink()
        self.remove_gpu(gpu, from_bus=False)

    def set_gpu(self, gpu, **files):
        """Any of README.md's files for a GPU: set_gpu(3, pcie_width=8, mig=1)."""
        for name, value in files.items():
            self._gpu(gpu, name.replace("_", "-"), value)

    def throttle(self, gpu, reason):
        self.set_gpu(gpu, clock_events=CLOCK_EVENTS[reason])

    def start_process(self, gpu, pid=None):
        self.set_gpu(gpu, processes=pid or os.getpid())

    def end_process(self, gpu):
        self.set_gpu(gpu, processes="")

    def enable_acs(self):
        """On the switch port above each GPU: one extended capability, with redirection on."""
        for device in self._gpu_devices:
            write(device.parent / "config", bytes(0x100) + struct.pack("<IHH", 0x1000D, 0x5F, 0x1D))

    # Software

    def break_driver(self, broken=True):
        write(self.folder / "nvml/init-error", 18 if broken else "")

    def hang_nvml(self, hung=True):
        write(self.folder / "nvml/hang", 1 if hung else "")

    def report_host_pids(self):
        """As older drivers do in a container."""
        write(self.folder / "nvml/pid-offset", 5_000_000)

    def set_versions(self, driver=None, kernel=None, nccl=None):
        if driver:
            write(self.folder / "nvml/driver-version", driver)
        if kernel:
            write(self.folder / "proc/sys/kernel/osrelease", f"{kernel}\n")
        if nccl:
            major, minor, patch = map(int, nccl.split("."))
            write(self.folder / "nccl-version", major * 10000 + minor * 100 + patch)

    def set_transport(self, network="IB", gpu_direct=True, local="P2P/CUMEM"):
        """What NCCL's log says: `network` is "IB", "Socket" or a plugin's name."""
        route = f"NET/{network}/0" + ("/GDRDMA" if gpu_direct and network != "Socket" else "")
        lines = [f"Using network {network}", f"Channel 00/0 : 0[0] -> 1[1] via {local}",
                 f"Channel 00/0 : 0[0] -> 1[0] [send] via {route}"]
        write(self.folder / "nccl-log",
              "".join(f"{self.name}:1:1 [0] NCCL INFO {line}\n" for line in lines))

    # Schedulers

    def start_slurmd(self):
        """Makes this a Slurm node, by locking the pid file as slurmd does."""
        (self.folder / "var/spool/slurmd").mkdir(parents=True, exist_ok=True)
        write(self.folder / "run/slurmd.pid", os.getpid())
        self._slurmd = open(self.folder / "run/slurmd.pid", "r+")
        os.lockf(self._slurmd.fileno(), os.F_LOCK, 0)

    def stop_slurmd(self):
        if self._slurmd:
            self._slurmd.close()

    def start_slurm_job(self, job):
        write(self.folder / f"var/spool/slurmd/{self.name}_{job}.0", "")

    def end_slurm_job(self, job):
        (self.folder / f"var/spool/slurmd/{self.name}_{job}.0").unlink()

    def start_kubelet(self):
        """Call it before flags()."""
        self._kubelet_socket = str(self.folder / "k.sock")
        self.set_pod(None)
        self.kubelet = subprocess.Popen(
            [STANDINS / "nvml/standin-kubelet", self._kubelet_socket, self.folder / "pods"])
        while self.kubelet.poll() is None:
            with socket.socket(socket.AF_UNIX) as probe:
                if probe.connect_ex(self._kubelet_socket) == 0:
                    return
            time.sleep(0.005)
        raise RuntimeError("the kubelet stand-in did not start")

    def stop_kubelet(self):
        if self.kubelet:
            self.kubelet.kill()
            self.kubelet.wait()

    def set_pod(self, name, resource="nvidia.com/gpu", device=None, dra_driver=None):
        """The node's one pod, or None."""
        allocation = (field(5, field(4, field(2, dra_driver))) if dra_driver else
                      field(2, field(1, resource), field(2, device or "device0")))
        write(self.folder / "pods", b"" if name is None else field(
            1, field(1, name), field(2, "default"), field(3, field(1, "main"), allocation)))

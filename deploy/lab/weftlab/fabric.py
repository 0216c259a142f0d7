"""One leaf-spine network per rail, from bridges and veth pairs shaped by tbf."""

from __future__ import annotations

import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

MANAGEMENT_ADDRESS = "10.99.255.254"
MTU = 9000
# tbf splits offloaded 64 KiB packets that exceed its burst, and throughput then collapses.
BURST_BYTES = 128 * 1024


def _batch(tool: str, lines: Iterable[str], namespace: str | None = None) -> None:
    inside = ["-n", namespace] if namespace else []
    subprocess.run([tool, *inside, "-batch", "-"], input="\n".join(lines), text=True, check=True)


@dataclass(frozen=True)
class Link:
    """A node's cable to its leaf, or a leaf's to the spine."""

    port: str  # the end on the upper switch
    switch: str
    lower_end: str
    namespace: str | None  # of the lower end
    width: int  # in units of one NIC


@dataclass(frozen=True)
class Fabric:
    nodes: int = 8
    rails: int = 2
    per_leaf: int = 4
    mbits: float = 200

    @property
    def names(self) -> list[str]:
        return [f"n{i}" for i in range(self.nodes)]

    @property
    def leaves(self) -> dict[str, list[str]]:
        starts = range(0, self.nodes, self.per_leaf)
        return {f"leaf{i}": self.names[at:at + self.per_leaf] for i, at in enumerate(starts)}

    @property
    def interfaces(self) -> list[str]:
        return [f"rail{rail}" for rail in range(self.rails)]

    def address(self, node: str, rail: int | None = None) -> str:
        """On a rail, or on the management network."""
        high, low = divmod(self.names.index(node), 250)
        return f"10.{99 if rail is None else rail + 1}.{high}.{low + 1}"

    def inside(self, node: str) -> list[str]:
        """The start of a command that runs on a node, with that node's own sysfs."""
        return ["ip", "netns", "exec", node]

    def topology_conf(self) -> str:
        lines = [f"SwitchName={leaf} Nodes={','.join(ns)}" for leaf, ns in self.leaves.items()]
        return "\n".join([*lines, f"SwitchName=spine Switches={','.join(self.leaves)}", ""])

    def build(self) -> None:
        for setting in Path("/proc/sys/net/bridge").glob("bridge-nf-call-*"):
            setting.write_text("0")
        lines = [f"netns add {node}" for node in self.names]
        for switch in self._switches():
            lines += [f"link add {switch} type bridge", f"link set {switch} addrgenmode none up"]
        lines.append(f"address add {MANAGEMENT_ADDRESS}/16 dev mgmt")
        for link in self._all_links():
            place = f"netns {link.namespace}" if link.namespace else ""
            lines += [
                f"link add {link.port} mtu {MTU} type veth"
                f" peer name {link.lower_end} mtu {MTU} {place}",
                f"link set {link.port} addrgenmode none master {link.switch} up",
            ]
        for leaf in self.leaves:
            for rail in range(self.rails):
                lines.append(f"link set {leaf}r{rail}u addrgenmode none master {leaf}r{rail} up")
        _batch("ip", lines)
        for node in self.names:
            _batch("ip", self._node_setup(node), node)
        self.repair("all")

    def destroy(self) -> None:
        lines = [f"link del {name} " for name in self._switches()]
        # The kernel removes a namespace's links only later, and their names may be wanted at once.
        lines += [f"link set {link.port} group 1" for link in self._all_links()]
        _batch("ip", [*lines, "link del group 1", *(f"netns del {node}" for node in self.names)])

    def slow(self, target: str, percent: float, rail: int | None = None) -> None:
        """`target` is a node (its NICs), a leaf (its uplinks), "nics" or "all"."""
        if not 0 <= percent < 100:
            raise ValueError("a link can be slowed by 0 to 99 percent; 'cut' stops it")
        ends: dict[str | None, list[str]] = {}
        for link in self._links(target, rail):
            bits = round(self.mbits * 1e6 * link.width * (1 - percent / 100))
            shape = f"root tbf rate {bits}bit burst {BURST_BYTES * link.width} latency 50ms"
            ends.setdefault(None, []).append(f"qdisc replace dev {link.port} {shape}")
            ends.setdefault(link.namespace, []).append(
                f"qdisc replace dev {link.lower_end} {shape}"
            )
        for namespace, lines in ends.items():
            _batch("tc", lines, namespace)

    def cut(self, target: str, rail: int | None = None) -> None:
        """Makes a black hole: the carrier stays up, and nothing gets through."""
        _batch("ip", [f"link set {link.port} nomaster" for link in self._links(target, rail)])

    def repair(self, target: str, rail: int | None = None) -> None:
        links = self._links(target, rail)
        _batch("ip", [f"link set {link.port} master {link.switch}" for link in links])
        self.slow(target, 0, rail)

    def _links(self, target: str, rail: int | None) -> list[Link]:
        if rail is not None and not 0 <= rail < self.rails:
            raise ValueError(f"the rails are 0 to {self.rails - 1}")
        links = []
        for r in range(self.rails) if rail is None else [rail]:
            for leaf, nodes in self.leaves.items():
                switch = f"{leaf}r{r}"
                if target in (leaf, "all"):
                    links.append(Link(f"{switch}d", f"spine{r}", f"{switch}u", None, self.per_leaf))
                chosen = [node for node in nodes if target in (node, "nics", "all")]
                links += [Link(f"{node}r{r}", switch, f"rail{r}", node, 1) for node in chosen]
        if not links:
            raise ValueError(f"'{target}' is not a node, a leaf, 'nics' or 'all'")
        return links

    def _all_links(self) -> list[Link]:
        management = [Link(f"{node}m", "mgmt", "mgmt0", node, 1) for node in self.names]
        return self._links("all", None) + management

    def _switches(self) -> list[str]:
        leaves = [f"{leaf}r{rail}" for leaf in self.leaves for rail in range(self.rails)]
        return ["mgmt", *leaves, *(f"spine{rail}" for rail in range(self.rails))]

    def _node_setup(self, node: str) -> list[str]:
        lines = ["link set lo up", f"address add {self.address(node)}/16 dev mgmt0"]
        lines.append("link set mgmt0 addrgenmode none up")
        for rail, interface in enumerate(self.interfaces):
            lines += [
                f"address add {self.address(node, rail)}/16 dev {interface} noprefixroute",
                f"link set {interface} addrgenmode none up",
                # Fixed, so that figures do not depend on the host's default.
                f"route add 10.{rail + 1}.0.0/16 dev {interface} congctl cubic",
            ]
        return lines

from node_driver import until


def test_a_network_probe_is_pinned_and_a_tuned_one_is_not(rig):
    node = rig().serve("--worker-env", "NCCL_IB_GID_INDEX=3", NCCL_ALGO="Tree")
    pinned = node.worker_environment("gpu=3", "rail=3")
    assert pinned.items() >= {"CUDA_VISIBLE_DEVICES": node.uuids[3], "NCCL_IB_HCA": "=mlx5_3:1",
                              "NCCL_ALGO": "Ring", "NCCL_PXN_DISABLE": "1", "NCCL_RAS_ENABLE": "0",
                              "NCCL_IB_GID_INDEX": "3"}.items()
    tuned = node.worker_environment("gpu=1", "gpu=0", "tuned")
    assert tuned["CUDA_VISIBLE_DEVICES"] == f"{node.uuids[1]},{node.uuids[0]}"
    assert (tuned["NCCL_ALGO"], tuned["NCCL_RAS_ENABLE"]) == ("Tree", "0")
    assert "NCCL_IB_HCA" not in tuned


def test_workers_inherit_no_secret_and_no_job(rig):
    withheld = {"WEFT_CREDENTIALS": "/a", "AWS_SECRET_ACCESS_KEY": "b", "HF_TOKEN": "c",
                "NCCL_COMM_ID": "h:1", "NCCL_TOPO_DUMP_FILE": "/d", "SLURM_JOB_ID": "1"}
    node = rig(gpus=1, nics=1).serve(**withheld, NCCL_IB_PKEY="2")
    environment = node.worker_environment("gpu=0")
    assert not environment.keys() & withheld.keys()
    assert node.ask("inventory")["settings"] == ["NCCL_IB_PKEY=2"]


def test_a_path_that_the_node_lacks_is_refused(rig):
    node = rig(gpus=2, nics=2)
    node.set_gpu(1, mig=1)
    assert node.serve().ask("acquire")
    for path, words in [("gpu=1", "MIG"), ("gpu=-1", "no GPU"), ("rail=2", "no rail")]:
        node.ask("path", path)
        assert words in node.ask("start", "/bin/true")


def test_mpi_stays_on_its_interfaces_and_uses_rdma_where_there_is_some(rig):
    node = rig(gpus=0, nics=2)
    rdma = node.serve().worker_environment("rail=1")
    assert (rdma["OMPI_MCA_pml"], rdma["UCX_NET_DEVICES"]) == ("ucx", "mlx5_1:1")
    node.serve("--no-rdma")
    assert node.worker_environment("rail=1")["OMPI_MCA_btl_tcp_if_include"] == "ib1"
    both = node.worker_environment()
    assert (both["OMPI_MCA_pml"], both["OMPI_MCA_btl_tcp_if_include"]) == ("ob1", "ib0,ib1")


def test_facts_hold_what_happened_on_the_path_during_the_lease(rig):
    node = rig(gpus=2, nics=2)
    node.raise_counter(1, "symbol_error", by=500)
    node.set_gpu(1, pcie_width=8, nvlink_errors=70)
    node.throttle(1, "heat")
    node.set_transport(gpu_direct=False)
    node.serve("--worker-env", "NCCL_IB_TC=106").start_worker("gpu=1", "rail=1", command=[
        "/bin/sh", "-c", 'cp "$WEFT_STANDIN_DIR/nccl-log" "$NCCL_DEBUG_FILE"; sleep 600; :'])
    for nic in (0, 1):
        node.raise_counter(nic, "symbol_error", by=4)
    node.set_gpu(1, nvlink_errors=72)
    until(lambda: node.ask("facts")["network"] and len(node.ask("facts")["counters"]) > 1)
    facts = node.ask("facts")
    assert (facts["network"], facts["gpu_direct"]) == ("IB", False)
    assert facts["settings"] == ["NCCL_IB_TC=106"]
    assert facts["gpus"] == [
        {"index": 1, "pcie_generation": 5, "pcie_width": 8, "throttling": ["heat"]}]
    assert [(rise["device"], rise["rise"]) for rise in facts["counters"]] == [
        ("GPU 1", "2"), ("mlx5_1", "4")]

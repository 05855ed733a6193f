"""Large outputs are lent instead of copied. They must behave as new, private arrays."""

import gc
import os
import re
import resource
from pathlib import Path

import nnd
import numpy as np
import pytest
from harness import wait_until
from onnx_files import model, node, tensor, value

SIZE = 100_000
START = np.arange(SIZE, dtype=np.float32)


@pytest.fixture(params=[SIZE, "size"], ids=["fixed", "open"])
def content(request, module_daemon):
    ports = [value("x", [request.param])], [value("y")]
    return model([node("Add", "x one", "y")], *ports, [tensor("one", np.float32(1))])


@pytest.fixture
def add_one(content):
    loaded = nnd.load(content)
    return lambda x: loaded.run([x])[0]


def holds(array, steps):
    return np.array_equal(array, START + steps)


def in_child(check):
    """Forks. The result lets the child make its check, and returns whether that held."""
    go, release = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.read(go, 1)
            os._exit(0 if check() else 1)
        finally:
            os._exit(2)

    def finish():
        os.write(release, b"!")
        os.close(go)
        os.close(release)
        return os.waitpid(child, 0)[1] == 0

    return finish


def test_a_large_output_is_lent_and_is_an_ordinary_array(add_one):
    y = add_one(START)
    assert not y.flags.owndata
    assert y.flags.writeable and y.flags.c_contiguous and y.flags.aligned
    assert holds(y, 1)


@pytest.mark.parametrize("where", [0, SIZE // 2, SIZE - 1, slice(None)])
def test_what_is_written_to_a_result_is_fed_back(add_one, where):
    y = add_one(add_one(START))
    assert holds(add_one(y), 3)
    y[where] = -5
    expected = START + 3
    expected[where] = -4
    np.testing.assert_array_equal(add_one(y), expected)


def test_a_slice_of_a_result_is_fed_back(module_daemon):
    loaded = nnd.load(model([node("Neg", "x", "y")], [value("x", ["size"])], [value("y")]))
    (y,) = loaded.run([START])
    np.testing.assert_array_equal(loaded.run([y[1001:-7]])[0], START[1001:-7])
    np.testing.assert_array_equal(y, -START)


def test_results_outlast_many_runs_and_the_model(content):
    loaded, other = nnd.load(content), nnd.load(content)
    results = [START]
    for _ in range(40):
        results += loaded.run([results[-1]])
    loaded.close()
    del loaded
    gc.collect()
    assert holds(other.run([results[-1]])[0], 41)
    assert [steps for steps, result in enumerate(results) if not holds(result, steps)] == []


def test_a_parent_cannot_change_its_childs_result(add_one):
    kept = {"written": add_one(START), "dropped": add_one(START + 1)}
    finish = in_child(
        lambda: holds(kept["written"], 1)
        and holds(kept["dropped"], 2)
        and holds(add_one(kept["dropped"]), 3)
    )
    kept["written"][:] = 0
    kept.clear()
    for step in range(10):
        assert holds(add_one(START + 100 + step), 101 + step)
    assert finish()


def test_a_child_keeps_its_result_when_the_parent_frees_the_model(content):
    loaded = nnd.load(content)
    kept = loaded.run([START])
    finish = in_child(lambda: holds(kept[0], 1))
    kept.clear()
    loaded.close()
    assert finish()


def test_a_child_cannot_change_its_parents_result(add_one):
    kept = [add_one(START), add_one(START + 1)]

    def scribble():
        kept[0][:] = START + 50
        fed_back = add_one(kept[0])
        kept.clear()
        return holds(fed_back, 51) and all(holds(add_one(START + n), n + 1) for n in range(10))

    assert in_child(scribble)()
    assert holds(kept[0], 1) and holds(kept[1], 2)
    assert holds(add_one(kept[0]), 2)


def test_descriptors_and_mappings_do_not_pile_up(add_one):
    def usage():
        with open("/proc/self/maps") as maps:
            return len(os.listdir("/proc/self/fd")), sum("memfd:" in line for line in maps)

    add_one(START)
    descriptors, mappings = usage()
    results = [add_one(START + step) for step in range(100)]
    assert usage()[0] <= descriptors + 8
    assert all(holds(result, step + 1) for step, result in enumerate(results))
    del results
    add_one(START)
    assert usage()[1] <= mappings + 8


def test_the_pages_of_one_large_output_go_back_after_many_small_ones(module_daemon):
    def shared_mb():
        status = Path(f"/proc/{module_daemon.process.pid}/status").read_text()
        return int(re.search(r"RssShmem:\s*(\d+)", status)[1]) >> 10

    nodes = [node("Range", "zero count one", "y")]
    constants = [tensor("zero", np.int64(0)), tensor("one", np.int64(1))]
    counter = nnd.load(
        model(nodes, [value("count", [], "int64")], [value("y", dtype=None)], constants)
    )
    assert counter.run([np.int64(4 << 20)])[0][-1] == (4 << 20) - 1
    assert shared_mb() >= 32
    for _ in range(20):
        assert counter.run([np.int64(2000)])[0][-1] == 1999
    wait_until(lambda: shared_mb() < 8)


def test_a_large_output_stays_lent_through_many_small_runs(module_daemon):
    nodes = [node("Range", "zero count one", "y"), node("Gather", "kept zero", "first")]
    constants = [tensor("zero", np.int64(0)), tensor("one", np.int64(1))]
    inputs = [value("count", [], "int64"), value("kept", ["n"], "int64")]
    outputs = [value("y", dtype=None), value("first", dtype=None)]
    counter = nnd.load(model(nodes, inputs, outputs, constants))
    kept = counter.run([np.int64(4 << 20), np.int64([7])])[0]
    faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(30):
        assert counter.run([np.int64(5), kept])[1] == 0
    # A copy would touch 8,192 new pages.
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - faults < 4000

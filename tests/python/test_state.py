"""Outputs that are tied to inputs, as a language model's past is."""

import os

import nnd
import numpy as np
import onnx_files as ox
import pytest
import tiny_language
from onnx_peer import session

TEXT = np.random.default_rng(0).integers(0, tiny_language.WORDS, (2, 4000))


def say(model, count, batch=1, text=TEXT, **options):
    first = model.state_length
    mask = np.ones((batch, first + count), np.int64)
    return model.run([text[:batch, first : first + count], mask], **options)["logits"]


def by_hand(run, fused, counts, batch=1):
    """The last logits, with the past passed as plain inputs."""
    past = [np.zeros((batch, 1 if fused else 4, 0, tiny_language.SIZE), np.float32)] * 2
    names = ["input_ids", "attention_mask", "past_key_values.0.key", "past_key_values.0.value"]
    for count, end in zip(counts, np.cumsum(counts), strict=True):
        arrays = [TEXT[:batch, end - count : end], np.ones((batch, end), np.int64), *past]
        logits, *past = run(dict(zip(names, arrays, strict=True)))
    return logits


def expected(fused, counts, batch=1):
    peer = session(tiny_language.model(fused))
    return pytest.approx(by_hand(lambda x: peer.run(None, x), fused, counts, batch), abs=1e-4)


@pytest.fixture(params=[True, False], ids=["fused", "concatenated"])
def fused(request):
    return request.param


@pytest.fixture
def model(daemon, fused):
    return nnd.load(tiny_language.model(fused), state=True)


def test_the_past_grows_over_its_room(daemon, fused, cpu_device):
    model = nnd.load(tiny_language.model(fused), [cpu_device], state=True)
    assert [port.name for port in model.inputs] == ["input_ids", "attention_mask"]
    assert [port.name for port in model.outputs] == ["logits"]
    counts = [3, 1, 1, 250, 1, 1, 1, 600, 1]
    for done, count in enumerate(counts, 1):
        assert say(model, count) == expected(fused, counts[:done])
        assert model.state_length == sum(counts[:done])


def test_passing_the_past_by_hand_gives_the_same(daemon, fused):
    plain = nnd.load(tiny_language.model(fused))
    assert by_hand(plain.run, fused, [5, 1, 2]) == expected(fused, [5, 1, 2])


def test_the_first_run_decides_the_batch(model, fused):
    say(model, 300, batch=2)
    assert say(model, 1, batch=2) == expected(fused, [300, 1], batch=2)
    with pytest.raises(nnd.Error, match="shape"):
        say(model, 1)
    model.reset_state()
    assert say(model, 2) == expected(fused, [2])


def test_a_conversation_is_cut_back(model, fused):
    say(model, 4)
    say(model, 300, text=TEXT[::-1])
    model.truncate_state(4)
    with pytest.raises(nnd.Error, match="cannot be cut to 5, as its length is 4"):
        model.truncate_state(5)
    assert say(model, 2) == expected(fused, [4, 2])


def test_conversations_share_nothing(model, fused):
    say(model, 4)
    other = model.conversation()
    say(other, 9, text=TEXT[::-1])
    other.close()
    assert say(model, 1) == expected(fused, [4, 1])


def test_the_state_outlives_the_daemon(daemon, model, fused):
    say(model, 4)
    daemon.kill()
    daemon.start()
    assert say(model, 1) == expected(fused, [4, 1])


def test_a_child_leaves_its_parents_state_alone(model, fused):
    say(model, 4)
    if (child := os.fork()) == 0:
        os._exit(int(say(model, 7, text=TEXT[::-1]).shape[1] != 7))
    assert os.waitpid(child, 0)[1] == 0
    assert say(model, 1) == expected(fused, [4, 1])


def test_errors_leave_the_conversation_as_it_was(daemon):
    model = nnd.load(tiny_language.model(True), state=True)
    say(model, 4)
    with pytest.raises(nnd.Error, match="outside the model's context of 3000 tokens"):
        say(model, 2997)
    with pytest.raises(nnd.Error, match="says that 1 tokens came before, but the cache holds 4"):
        model.run([TEXT[:1, :1], np.ones((1, 2), np.int64)])
    assert say(model, 1) == expected(True, [4, 1])


def test_each_sequence_of_a_batch_keeps_its_length(daemon):
    model = nnd.load(tiny_language.model(True), state=True)
    with pytest.raises(nnd.Error, match="has 2 tokens, but 5 are new"):
        model.run([TEXT[:, :5], np.ones((2, 2), np.int64)])
    say(model, 5, batch=2)
    with pytest.raises(nnd.Error, match="says that 2 tokens came before, but the cache holds 5"):
        model.run([TEXT[:, 5:6], np.int64([[1] * 6, [1, 1, 1, 0, 0, 0]])])
    assert say(model, 1, batch=2) == expected(True, [5, 1], batch=2)


def test_a_past_over_the_quota_is_refused_and_loses_nothing(start_daemon):
    start_daemon(config="limits.user.memory_mb = 48")
    model = nnd.load(tiny_language.model(True, size=8192), state=True)
    with pytest.raises(nnd.Error, match="limit"):
        while True:
            last = say(model, 16)
    model.truncate_state(model.state_length - 16)
    np.testing.assert_array_equal(say(model, 16), last)


def counter(shape):
    nodes = [ox.node("Add", "x sum_in", "sum_out"), ox.node("Neg", "sum_out", "y")]
    inputs = [ox.value("sum_in", shape), ox.value("x", shape)]
    return ox.model(nodes, inputs, [ox.value("sum_out"), ox.value("y")])


@pytest.mark.parametrize("shape", [[3, 2], ["batch", 2]])
def test_state_that_does_not_grow_starts_as_zeros(daemon, shape):
    model, ones = nnd.load(counter(shape), state={"*_in": "*_out"}), np.ones((3, 2), np.float32)
    assert [model.run(ones)[0][0, 0] for _ in range(3)] == [-1, -2, -3]
    model.reset_state()
    assert model.run(ones)[0][2, 1] == -1


@pytest.mark.parametrize(
    ("shape", "state", "message"),
    [
        ([2], True, "no input is named like the state 'past_key_values"),
        ([2], {"sum_in": "total"}, "needs an output 'total'"),
        ([2], {"*_in": "sum_out"}, "one '.' in each or none"),
        ([2], {"sum_in": "sum_out", "sum_*": "sum_*"}, "needs an output 'sum_in'"),
        (["a", "b", "c"], {"sum_in": "sum_out"}, "only the batch and the length"),
        ([2], "sum_in", "expected True or a dict"),
    ],
)
def test_a_tie_that_cannot_hold_is_named(daemon, shape, state, message):
    with pytest.raises(nnd.Error, match=message):
        nnd.load(counter(shape), state=state)

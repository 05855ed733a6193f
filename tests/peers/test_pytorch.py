"""PyTorch's NNAPI backend, on our library, gives what eager PyTorch does."""

import inspect
import os
import re
import sys

import pytest
import torch
from harness import BUILD, ROOT, run
from torch import nn
from torch.ao.nn import quantized as nnq
from torch.ao.nn.intrinsic import quantized as nniq
from torch.backends._nnapi import serializer
from torch_models import channels_last, convert, mobilenet_v2

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
torch.manual_seed(1)
torch.set_num_threads(1)
IMAGE = (2, 4, 9, 11)
LAYOUTS = {"nchw": lambda x: x, "nhwc": channels_last}


class Call(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def reals(*shape):
    return torch.rand(shape) * 14 - 7


def quantize(x, scale=0.06, zero_point=120):
    return torch.quantize_per_tensor(x, scale, zero_point, torch.quint8)


def quantized_layer(layer):
    weight = torch.quantize_per_tensor(reals(*layer.weight().shape) / 20, 0.003, 0, torch.qint8)
    units = layer.out_features if isinstance(layer, nnq.Linear) else layer.out_channels
    layer.set_weight_bias(weight, reals(units) / 4)
    layer.scale, layer.zero_point = 0.1, 110
    return layer


def prelu(channels):
    layer = nn.PReLU(channels)
    nn.init.uniform_(layer.weight, -1, 1)
    return layer


def cases(name, module, *shapes, kinds=("float",), layouts=None, flexible=()):
    """`flexible` lists the axes whose sizes the conversion is not told."""
    module = module if isinstance(module, nn.Module) else Call(module)
    for kind in kinds:
        for layout in layouts or (LAYOUTS if len(shapes[0]) == 4 else ["nchw"]):
            make = quantize if kind == "quantized" else torch.clone
            inputs = [LAYOUTS[layout](make(reals(*shape))) for shape in shapes]
            yield pytest.param(module, inputs, None, id=f"{name}-{kind}-{layout}")
            if flexible:
                sizes = [[0 if i in flexible else n for i, n in enumerate(s)] for s in shapes]
                like = [LAYOUTS[layout](make(torch.zeros(size))) for size in sizes]
                yield pytest.param(module, inputs, like, id=f"{name}-{kind}-{layout}-flexible")


def float_cases():
    size = {"flexible": (2, 3)}
    yield from cases("add", torch.add, IMAGE, IMAGE, **size)
    yield from cases("sub", torch.sub, IMAGE, (2, 4, 1, 1))
    yield from cases("mul", torch.mul, IMAGE, (1, 4, 9, 1))
    yield from cases("div", torch.div, (3, 5), (3, 5), flexible=(0,))
    yield from cases("sigmoid", torch.sigmoid, IMAGE, **size)
    yield from cases("softmax", nn.Softmax(1), (3, 7, 5), flexible=(0,))
    yield from cases("log_softmax", nn.LogSoftmax(-1), (3, 10))
    yield from cases("prelu", prelu(1), IMAGE, **size)
    yield from cases("prelu_by_channel", prelu(4), IMAGE, layouts=["nhwc"], **size)
    yield from cases("linear", nn.Linear(16, 5), (3, 16), flexible=(0,))
    yield from cases("conv", nn.Conv2d(4, 6, (3, 2), (2, 1), (1, 0)), IMAGE, **size)
    yield from cases("pointwise", nn.Conv2d(4, 8, 1, bias=False), IMAGE, **size)
    yield from cases("depthwise", nn.Conv2d(4, 4, 3, 2, 1, groups=4), IMAGE, **size)
    yield from cases("transposed", nn.ConvTranspose2d(4, 4, 3, 2, 1), IMAGE, **size)
    yield from cases("quantize", quantize, IMAGE, layouts=["nhwc"])
    yield from cases("two_outputs", lambda x, y: (x + y, x.relu()), IMAGE, IMAGE)


def quantized_cases():
    only = {"kinds": ["quantized"]}
    for name in ("add", "add_relu", "mul"):
        operation = getattr(torch.ops.quantized, name)
        yield from cases(name, lambda x, y, f=operation: f(x, y, 0.3, 128), IMAGE, IMAGE, **only)
    yield from cases("sigmoid", torch.sigmoid, IMAGE, **only)
    yield from cases("dequantize", torch.dequantize, IMAGE, **only)
    yield from cases("linear", quantized_layer(nnq.Linear(16, 5)), (3, 16), **only)
    for name, layer in {
        "conv": nnq.Conv2d(4, 6, (3, 2), (2, 1), (1, 0)),
        "conv_relu": nniq.ConvReLU2d(4, 8, 1),
        "depthwise": nnq.Conv2d(4, 4, 3, 2, 1, groups=4),
        "transposed": nnq.ConvTranspose2d(4, 6, 3, 2, 1),
    }.items():
        yield from cases(name, quantized_layer(layer), IMAGE, flexible=(2, 3), **only)


def shared_cases():
    both = {"kinds": ["float", "quantized"]}
    size = {"flexible": (2, 3), **both}
    yield from cases("relu", torch.relu, IMAGE, **size)
    # Eager PyTorch scrambles the result of a quantized hardtanh that is channels-last.
    yield from cases("relu1", nn.Hardtanh(), IMAGE, layouts=["nchw"], **both)
    yield from cases("relu6", nn.Hardtanh(0.0, 6.0), IMAGE, layouts=["nchw"], **both)
    yield from cases("max_pool", nn.MaxPool2d(3, 2, 1), IMAGE, **both)
    yield from cases("average_pool", nn.AvgPool2d((3, 2), 2), IMAGE, **size)
    yield from cases("global_pool", nn.AdaptiveAvgPool2d((1, 1)), IMAGE, **both)
    yield from cases("upsample", nn.UpsamplingNearest2d(scale_factor=2.0), IMAGE, **size)
    yield from cases("resize", nn.UpsamplingNearest2d((13, 17)), IMAGE, **size)
    yield from cases("cat", lambda x, y: torch.cat([x, y], 1), IMAGE, (2, 3, 9, 11), **size)
    yield from cases("mean", lambda x: x.mean([2, 3]), IMAGE, **both)
    yield from cases("reshape", lambda x: x.reshape(5, -1), (3, 10), **both)
    yield from cases("flatten", nn.Flatten(), (3, 4, 5), flexible=(0,), **both)
    yield from cases("unsqueeze", lambda x: x.unsqueeze(-2), (3, 5), **both)
    yield from cases("slice", lambda x: x[:, 1:5:2, :-1], (3, 6, 4), flexible=(0,), **both)


def mixed_layouts():
    inputs = [channels_last(reals(*IMAGE)), reals(2, 4, 1, 1)]
    return pytest.param(Call(torch.add), inputs, None, id="add-mixed-layouts")


CASES = [*float_cases(), *quantized_cases(), *shared_cases(), mixed_layouts()]


@pytest.fixture
def counted(module_daemon):
    """Calls a converted module, and checks that the daemon ran it."""

    def executions():
        return module_daemon.device("nnd-cpu")["executions"]

    def call(converted, *inputs):
        before = executions()
        outputs = converted(*inputs)
        assert executions() == before + 1
        return outputs

    return call


def assert_close(found, expected):
    if isinstance(expected, tuple):
        for pair in zip(found, expected, strict=True):
            assert_close(*pair)
    elif expected.is_quantized:
        step = expected.q_scale()
        assert (found.q_scale(), found.dtype) == (pytest.approx(step), expected.dtype)
        torch.testing.assert_close(
            found.dequantize(), expected.dequantize(), atol=1.01 * step, rtol=0
        )
    else:
        torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize(("module", "inputs", "like"), CASES)
def test_module_matches_eager(counted, module, inputs, like):
    assert_close(counted(convert(module, inputs, like), *inputs), module(*inputs))


def test_the_cases_cover_every_operation_of_the_backend(monkeypatch):
    names = set(re.findall(r"NNAPI_OperationCode\.(\w+)", inspect.getsource(serializer)))
    assert len(names) == 26
    emitted = set()
    monkeypatch.setattr(
        serializer._NnapiSerializer, "add_operation", lambda _, code, *__: emitted.add(code)
    )
    for module, inputs, like in (case.values for case in CASES):
        if like is None:
            frozen = torch.jit.freeze(torch.jit.trace(module.eval(), inputs, check_trace=False))
            serializer.serialize_model(frozen, inputs)
    assert emitted == {getattr(serializer.NNAPI_OperationCode, name) for name in names}


@pytest.mark.parametrize(
    ("engine", "layout"), [(None, "nchw"), (None, "nhwc"), ("qnnpack", "nhwc")]
)
def test_mobilenet_v2(counted, engine, layout):
    model = mobilenet_v2(engine)
    pictures = [LAYOUTS[layout](torch.rand(1, 3, 224, 224) * gain) for gain in (1, 0.3)]
    converted = convert(model, pictures[:1])
    with torch.no_grad():
        expected = [model(picture) for picture in pictures]
    # The error is small beside the difference that another picture makes.
    allowed = (expected[0] - expected[1]).norm() * (0.1 if engine else 1e-4)
    for picture, scores in zip(pictures, expected, strict=True):
        assert (counted(converted, picture) - scores).norm() < allowed


def test_the_manuals_example(module_daemon):
    manual = (ROOT / "docs/integrations.md").read_text()
    (example,) = re.findall(r"```python\n([^`]*_nnapi[^`]*)```", manual)
    before = module_daemon.device("nnd-cpu")["executions"]
    done = run(sys.executable, "-c", example, env={**os.environ, "LD_LIBRARY_PATH": BUILD / "lib"})
    assert done.stdout == "True\n"
    assert module_daemon.device("nnd-cpu")["executions"] == before + 1

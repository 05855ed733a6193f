"""PyTorch modules, and their conversion by `torch.backends._nnapi`."""

import ctypes

import torch
from harness import BUILD
from torch.ao import quantization
from torch.backends._nnapi.prepare import convert_model_to_nnapi
from torchvision.models.quantization import mobilenet_v2 as quantizable_mobilenet_v2

# PyTorch asks for the library by name, and so gets the one that is already loaded.
ctypes.CDLL(str(BUILD / "lib/libneuralnetworks.so"))
# NNAPI's backend takes weights with one scale, which is how this engine quantizes them.
torch.backends.quantized.engine = "qnnpack"


def channels_last(tensor):
    tensor = tensor.contiguous(memory_format=torch.channels_last)
    tensor.nnapi_nhwc = True
    return tensor


def convert(module, inputs, like=None):
    """`like` stands for the inputs, with 0 for each size that is left to the first call."""
    with torch.no_grad():
        traced = torch.jit.trace(module.eval(), inputs, check_trace=False)
    return convert_model_to_nnapi(traced, like or inputs)


def mobilenet_v2(engine):
    """With random weights, normalized so that the picture still decides the answer.

    It is quantized for `engine`, unless that is None.
    """
    torch.manual_seed(1)
    model = quantizable_mobilenet_v2(weights=None)
    pictures = torch.rand(2, 3, 224, 224)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
            torch.nn.init.constant_(layer.bias, 1)
    with torch.no_grad():
        model.train()(pictures)
        model.eval().fuse_model()
        model.classifier[0] = torch.nn.Identity()
        if engine:
            torch.backends.quantized.engine = engine
            model.qconfig = quantization.get_default_qconfig(engine)
            model.qconfig = model.qconfig._replace(activation=quantization.MinMaxObserver)
            quantization.prepare(model, inplace=True)(pictures)
            quantization.convert(model, inplace=True)
    return model

"""What TensorFlow's converter writes, in each of its number formats, runs as on LiteRT."""

import numpy as np
import pytest
from tflite_files import DEVICES, LiteRt, assert_close, load

tf = pytest.importorskip("tensorflow")
keras = tf.keras
L = keras.layers
pytestmark = pytest.mark.usefixtures("module_daemon")
RANDOM = np.random.default_rng(2)


def chain(shape, *layers, batch=None):
    return keras.Sequential([keras.Input(shape, batch), *layers])


def mobile_block():
    x = keras.Input((16, 16, 3))
    y = L.Activation("hard_swish")(L.BatchNormalization()(L.Conv2D(8, 3, 2, "same")(x)))
    z = L.ReLU(6)(L.DepthwiseConv2D(5, padding="same")(y))
    gate = L.GlobalAveragePooling2D(keepdims=True)(z)
    gate = L.Conv2D(8, 1, activation="hard_sigmoid")(L.Conv2D(4, 1, activation="swish")(gate))
    z = L.Conv2D(8, 3, groups=2, padding="same")(L.Multiply()([z, gate]))
    return keras.Model(x, L.Dense(10)(L.GlobalMaxPooling2D()(L.Add()([y, z]))))


def unet():
    x = keras.Input((12, 12, 2))
    skip = L.PReLU(keras.initializers.RandomNormal(), shared_axes=[1, 2])(L.Conv2D(4, 1)(x))
    y = L.LeakyReLU()(L.SeparableConv2D(6, 3, padding="same", dilation_rate=2)(L.MaxPool2D()(skip)))
    ups = [
        L.Conv2DTranspose(3, 3, 2, "same"),
        L.UpSampling2D(2, None, "bilinear"),
        L.UpSampling2D(),
    ]
    y = L.Concatenate()([skip, *(up(y) for up in ups)])
    y = L.Cropping2D(1)(L.AveragePooling2D(3, 1, "same")(L.ZeroPadding2D(2)(y)))
    return keras.Model(x, L.GroupNormalization(2)(L.Conv2D(4, 3, activation="tanh")(y)))


def transformer():
    ids = keras.Input((10,), dtype="int32")
    x = L.Embedding(50, 64)(ids)
    x = L.LayerNormalization()(x + L.MultiHeadAttention(2, 16)(x, x, use_causal_mask=True))
    x = x + L.Dense(64)(L.Dense(96, activation="gelu")(x))
    return keras.Model(ids, L.Dense(5)(L.GlobalAveragePooling1D()(x)))


def spectrogram():
    def features(samples):
        spectrum = tf.abs(tf.signal.stft(samples, 100, 40, 128))
        mel = tf.tensordot(spectrum, tf.signal.linear_to_mel_weight_matrix(12, 65), 1)
        return tf.math.log(mel + 1)

    return chain((500,), L.Lambda(features, (11, 12)), L.Flatten(), L.Dense(4), batch=1)


def temporal():
    convolutions = [L.Conv1D(24, 3, padding="causal", dilation_rate=n) for n in (1, 2, 4)]
    return chain((20, 16), *convolutions, L.MaxPool1D(), L.Conv1DTranspose(3, 4, 2), L.ELU())


def recurrent():
    both_ways = L.Bidirectional(L.LSTM(16, return_sequences=True))
    return chain((6, 20), both_ways, L.GRU(12, return_sequences=True), L.SimpleRNN(5), batch=2)


def video():
    return chain((4, 6, 6, 2), L.Conv3D(4, 2, activation="relu"), L.Flatten(), L.Dense(3))


def sample(shape, dtype, batch=1):
    shape = [batch if dim is None else dim for dim in shape]
    values = RANDOM.integers(0, 50, shape) if dtype == "int32" else RANDOM.normal(size=shape)
    return values.astype(dtype)


def convert(model, numbers):
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if numbers != "float32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if numbers == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if numbers in ("int8", "int16"):
        port = model.inputs[0]
        converter.representative_dataset = lambda: (
            [sample(port.shape, port.dtype)] for _ in range(30)
        )
    if numbers == "int16":
        converter.target_spec.supported_ops = [
            tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8,
            tf.lite.OpsSet.TFLITE_BUILTINS,
        ]
    return converter.convert()


TOLERANCES = {"float32": 1e-4, "float16": 1e-4, "hybrid": 0.03, "int8": 0.06, "int16": 0.01}
MODELS = [mobile_block, unet, transformer, spectrogram, temporal, recurrent, video]
UNCONVERTIBLE = [(recurrent, "int8"), (recurrent, "int16"), (transformer, "int16")]
PAIRS = [(m, n) for m in MODELS for n in TOLERANCES if (m, n) not in UNCONVERTIBLE]


@pytest.mark.parametrize(("build", "numbers"), PAIRS)
def test_converted_model_matches_litert(build, numbers, tmp_path):
    keras.utils.set_random_seed(1)
    model = build()
    content = convert(model, numbers)
    peer = LiteRt(content)
    loaded = [load(content, tmp_path, device) for device in DEVICES]
    for batch in (1, 3):
        inputs = [sample(model.inputs[0].shape, model.inputs[0].dtype, batch)]
        expected = peer.run(inputs)
        for ours in loaded:
            assert_close(ours.run(inputs), expected, TOLERANCES[numbers])


class Accumulator(tf.Module):
    def __init__(self):
        self.total = tf.Variable([1.0, 2, 3])
        self.count = tf.Variable(0)

    @tf.function(input_signature=[tf.TensorSpec([3], name="step")])
    def add(self, step):
        if tf.reduce_sum(step) > 0:
            self.total.assign_add(step)
        while tf.reduce_max(self.total) > 4:
            self.total.assign(self.total / 2)
            self.count.assign_add(1)
        return {"total": self.total * 1, "halvings": self.count + 0}

    @tf.function(input_signature=[tf.TensorSpec([None], name="values")])
    def prefixes(self, values):
        sums = tf.zeros([0])
        for i in tf.range(tf.size(values)):
            tf.autograph.experimental.set_loop_options(
                shape_invariants=[(sums, tf.TensorShape([None]))]
            )
            sums = tf.concat([sums, [tf.reduce_sum(values[: i + 1])]], 0)
        return {"sums": sums, "large": tf.boolean_mask(values, values > -1)}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("signature", "name"), [("add", "step"), ("prefixes", "values")])
def test_signatures_with_variables_and_control_flow(signature, name, device, tmp_path):
    module = Accumulator()
    tf.saved_model.save(
        module, tmp_path / "saved", {"add": module.add, "prefixes": module.prefixes}
    )
    content = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "saved")).convert()
    ours = load(content, tmp_path, device, signature=signature)
    for _ in range(2):
        peer = LiteRt(content).interpreter.get_signature_runner(signature)
        for length in range(3, 9):
            inputs = {name: 3 * sample([3 if signature == "add" else length], "float32")}
            expected = peer(**inputs)
            assert_close(ours.run(inputs), [expected[port.name] for port in ours.outputs])
        ours.reset_state()

"""nnctl run, bench, inspect and devices, with files as people save them."""

import os
import struct
import subprocess
import wave

import numpy as np
import onnx_files as onnx
import pytest
from harness import BUILD, ROOT, nnctl, nnctl_json, wait_until
from PIL import Image, ImageOps

pytestmark = pytest.mark.usefixtures("module_daemon")
MODEL, SEVEN, LABELS = (
    ROOT / "examples/digits" / name for name in ("digits.tflite", "seven.png", "labels.txt")
)
NAMES = LABELS.read_text().split()
RANDOM = np.random.default_rng(0)


def failure(*words, **options):
    done = nnctl(*words, check=False, **options)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done.stderr
    return done.stderr


def identity(folder, shape, dtype="float32"):
    ports = [[onnx.value(name, shape, dtype)] for name in "xy"]
    (folder / "identity.onnx").write_bytes(onnx.model([onnx.node("Identity", "x", "y")], *ports))
    return folder / "identity.onnx"


def as_input(file, shape, dtype, *flags):
    """What a model's input of that shape and type receives."""
    nnctl("run", identity(file.parent, shape, dtype), file, "--output-dir", file.parent, *flags)
    return np.load(file.parent / "output_0.npy")


def noise(width, height):
    return Image.fromarray(RANDOM.integers(0, 256, (height, width, 3), "u1"))


def test_the_demo_reads_a_seven_on_the_fast_cpu_device(module_daemon):
    before = module_daemon.device("nnd-cpu")["executions"]
    lines = nnctl("run", MODEL, SEVEN, "--labels", LABELS, "--top", 2).stdout.splitlines()
    assert (len(lines), lines[0].split()[0]) == (2, "seven")
    assert module_daemon.device("nnd-cpu")["executions"] == before + 1


@pytest.mark.parametrize("form", ["RGB.JPG", "CMYK.jpeg", "RGBA.PNG", "LA.png", "P.png", "1.png"])
def test_every_kind_of_picture_gives_the_same_class(tmp_path, form):
    Image.open(SEVEN).convert(form.split(".")[0]).save(tmp_path / form)
    best = nnctl_json("run", MODEL, tmp_path / form, "--labels", LABELS)["classes"][0]
    assert (best["index"], best["label"], best["score"] > 0.99) == (7, "seven", True)


@pytest.mark.parametrize("mode", ["RGB", "L", "P", "1"])
def test_a_bmp_is_read_from_either_end(tmp_path, mode):
    file, picture = tmp_path / "a.bmp", noise(7, 5).convert(mode)
    picture.save(file)
    expected, content = np.asarray(picture.convert("RGB")), file.read_bytes()
    np.testing.assert_array_equal(as_input(file, ["h", "w", 3], "uint8"), expected)
    file.write_bytes(content[:22] + struct.pack("<i", -5) + content[26:])
    np.testing.assert_array_equal(as_input(file, ["h", "w", 3], "uint8"), expected[::-1])
    file.write_bytes(content[:-4])
    assert f"truncated: it has {len(content) - 4} bytes" in failure("run", MODEL, file)


def test_a_transparent_background_is_white(tmp_path):
    ink = Image.new("RGBA", (128, 128))
    ink.putalpha(ImageOps.invert(Image.open(SEVEN)))
    ink.save(tmp_path / "ink.png")
    found = as_input(tmp_path / "ink.png", [128, 128], "uint8")
    np.testing.assert_array_equal(found, Image.open(SEVEN))


@pytest.mark.parametrize("size", [(451, 300), (5, 9), (1, 1), (24, 16), (23, 700)])
@pytest.mark.parametrize("stretch", [False, True])
def test_pictures_are_resized_as_by_pillow(tmp_path, size, stretch):
    picture = noise(*size)
    picture.save(tmp_path / "a.png")
    resize = Image.Image.resize if stretch else ImageOps.fit
    expected = resize(picture, (24, 16), Image.Resampling.BILINEAR)
    found = as_input(tmp_path / "a.png", [1, 16, 24, 3], "uint8", *["--stretch"] * stretch)
    np.testing.assert_allclose(found[0].astype(int), expected, atol=1)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_a_photo_is_turned_as_its_camera_says(tmp_path, name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    noise(24, 16).convert("L").save(tmp_path / name, exif=exif)
    expected = ImageOps.exif_transpose(Image.open(tmp_path / name))
    found = as_input(tmp_path / name, ["height", "width"], "uint8")
    np.testing.assert_allclose(found.astype(int), expected, atol=2)


def test_a_pngs_orientation_may_follow_its_pixels(tmp_path):
    exif, file, picture = Image.Exif(), tmp_path / "a.png", noise(5, 3).convert("L")
    exif[0x0112] = 6
    picture.save(file, exif=exif)
    content = file.read_bytes()
    start, pixels, end = (content.index(kind) - 4 for kind in (b"eXIf", b"IDAT", b"IEND"))
    file.write_bytes(content[:start] + content[pixels:end] + content[start:pixels] + content[end:])
    np.testing.assert_array_equal(as_input(file, ["h", "w"], "uint8"), np.rot90(picture, -1))


def test_pixels_are_scaled_for_the_input(tmp_path):
    file = tmp_path / "a.png"
    noise(6, 5).save(file)
    pixels = np.asarray(Image.open(file), "f8")[None]
    np.testing.assert_allclose(as_input(file, [1, 5, 6, 3], "float32"), pixels / 255, 1e-6)
    np.testing.assert_array_equal(as_input(file, [1, 5, 6, 3], "int8"), pixels - 128)
    planes = as_input(file, ["batch", 3, 5, 6], "float32", "--mean", "1,2,3", "--std", "4")
    np.testing.assert_allclose(planes, ((pixels - [1, 2, 3]) / 4).transpose(0, 3, 1, 2), 1e-6)
    assert "--mean has 2 values, expected 1" in failure("run", MODEL, SEVEN, "--mean", "1,2")
    assert "--std is 0" in failure("run", MODEL, SEVEN, "--std", "0")
    assert "a picture does not fit input 'x'" in failure("run", identity(tmp_path, [9]), SEVEN)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize(("dtype", "order"), [("<f4", "C"), (">f4", "F"), (">i8", "C"), ("?", "F")])
def test_arrays_keep_their_values_in_any_layout(tmp_path, dtype, order, version):
    array = np.asarray(RANDOM.integers(0, 3, (2, 3, 4)), dtype, order=order)
    with (tmp_path / "a.NPY").open("wb") as file:
        np.lib.format.write_array(file, array, version)
    found = as_input(tmp_path / "a.NPY", array.shape, array.dtype.name)
    assert (found.dtype.name, found.tolist()) == (array.dtype.name, array.tolist())


@pytest.mark.parametrize(("width", "channels"), [(2, 1), (2, 2), (3, 1), (4, 2)])
def test_sound_is_mixed_and_then_cut_or_padded(tmp_path, width, channels):
    samples = RANDOM.integers(-(2**15), 2**15, (50, channels))
    file = tmp_path / "a.WAV"
    with wave.open(str(file), "wb") as sound:
        sound.setparams((channels, width, 16000, 0, "NONE", ""))
        sound.writeframes(b"".join(bytes(width - 2) + struct.pack("<h", x) for x in samples.flat))
    expected = samples.mean(axis=1) / 2**15
    np.testing.assert_allclose(as_input(file, [1, "samples"], "float32"), [expected])
    np.testing.assert_allclose(as_input(file, [20], "float32"), expected[:20])
    np.testing.assert_allclose(as_input(file, [1, 60], "float32"), [[*expected, *[0] * 10]])


def test_sound_that_does_not_fit_has_its_rate_said(tmp_path):
    file = tmp_path / "a.wav"
    with wave.open(str(file), "wb") as sound:
        sound.setparams((1, 2, 44100, 0, "NONE", ""))
        sound.writeframes(bytes(100))
    for length, fate in ((20, "cut"), (60, "padded")):
        note = nnctl("run", identity(tmp_path, [length]), file).stderr
        assert f"50 samples at 44100 Hz and input 'x' takes {length}, so it is {fate}" in note
    assert nnctl("run", identity(tmp_path, [50]), file).stderr == ""
    assert "50 samples at 44100 Hz" in failure("run", identity(tmp_path, [5, 10]), file)


@pytest.mark.parametrize(
    "content",
    [
        "\r\n".join(NAMES).encode("utf-8-sig"),
        "\r".join(NAMES).encode(),
        "\r\n".join(NAMES).encode("utf-16"),
        (" \t\n".join(NAMES) + "\n\n\n").encode(),
        "\n".join(f"{i}  {name}" for i, name in enumerate(NAMES)).encode(),
    ],
    ids=["bom-crlf", "cr", "utf-16", "spaces", "numbered"],
)
def test_labels_read_the_same_however_they_were_saved(tmp_path, content):
    (tmp_path / "labels").write_bytes(content)
    report = nnctl_json("run", MODEL, SEVEN, "--labels", tmp_path / "labels", "--top", 99)
    assert {entry["index"]: entry["label"] for entry in report["classes"]} == dict(enumerate(NAMES))


def test_a_label_stays_text(tmp_path):
    label = '\x1b[2J"sept" \u4e03'
    (tmp_path / "labels").write_text("\n".join(NAMES).replace("seven", label), "utf-8")
    command = ["run", MODEL, SEVEN, "--labels", tmp_path / "labels"]
    assert nnctl(*command).stdout.startswith('\\x1b[2J"sept" \u4e03 ')
    assert nnctl_json(*command)["classes"][0]["label"] == label


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\nb\n", "there are 2 labels, but no output has as many scores"),
        (b"z\xe9ro\n", "not UTF-8"),
        (b"\n \n", "no labels"),
    ],
)
def test_bad_labels_are_refused(tmp_path, content, message):
    (tmp_path / "labels").write_bytes(content)
    assert message in failure("run", MODEL, SEVEN, "--labels", tmp_path / "labels")


def test_inputs_go_in_order_or_by_name(tmp_path):
    model, five, two = (tmp_path / name for name in ("sub.onnx", "5.npy", "2.npy"))
    a, b, y = (onnx.value(name, []) for name in "aby")
    model.write_bytes(onnx.model([onnx.node("Sub", "a b", "y")], [a, b], [y]))
    np.save(five, np.float32(5))
    np.save(two, np.float32(2))
    for words in ([five, two], ["--input", f"a={five}", two], [f"--input=b={two}", five]):
        assert nnctl("run", model, *words).stdout.split()[-1] == "3"
    assert "no input 'c'; it has 'a', 'b'" in failure("run", model, five, f"--input=c={two}")
    assert "'a' is given twice" in failure("run", model, f"--input=a={two}", f"--input=a={two}")
    assert "expected NAME=FILE" in failure("run", model, five, "--input", two)
    assert "1 input files, expected 2" in failure("run", model, five)


@pytest.mark.parametrize("command", ["run", "bench", "inspect"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (MODEL.read_bytes()[:5000], "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\n", "not a .tflite or .onnx model"),
    ],
    ids=["missing", "empty", "truncated", "text"],
)
def test_a_bad_model_gives_one_message(tmp_path, command, content, message):
    model = tmp_path / "model.tflite"
    if content is not None:
        model.write_bytes(content)
    assert message in failure(command, model).partition(str(model))[2]


def test_a_bad_input_gives_one_message(tmp_path):
    file = tmp_path / "input.npy"
    for array, message in [
        (np.zeros((1, 8, 8, 1)), "found float64 [1, 8, 8, 1], expected float32 [1, 8, 8, 1]"),
        (np.zeros((8, 8), "f4"), "found float32 [8, 8], expected float32 [1, 8, 8, 1]"),
        (np.array(["text"]), "holds '<U4'"),
    ]:
        np.save(file, array)
        assert message in failure("run", MODEL, file)
    np.save(file, np.zeros((1, 8, 8, 1), "f4"))
    for content, message in [
        (file.read_bytes()[:-1], "255 bytes of data, expected 256"),
        (SEVEN.read_bytes()[:500], "cannot be decoded"),
        (b"RIFF\0\0\0\0WAVE", "cannot be decoded"),
        (b"1,2,3", "not a .npy, PNG, JPEG, BMP or WAV file"),
    ]:
        file.write_bytes(content)
        assert message in failure("run", MODEL, file)
    assert "directory" in failure("run", MODEL, tmp_path)
    assert "cannot create" in failure("run", MODEL, SEVEN, "--output-dir", file / "below")
    assert "absent" in failure("run", MODEL, SEVEN, "--device", "absent")


@pytest.mark.parametrize("words", [[], ["run"], ["walk"], ["bench", MODEL, "--runs", 0]])
def test_bad_usage_exits_with_2(words):
    done = nnctl(*words, check=False)
    assert (done.returncode, "--help" in done.stderr) == (2, True)


def test_an_unknown_command_is_named():
    assert "there is no command 'rnu'" in nnctl("rnu", MODEL, check=False).stderr


def test_a_long_bench_shows_progress_on_a_terminal(module_daemon):
    screen, terminal = os.openpty()
    command = [BUILD / "bin/nnctl", "bench", MODEL, "--warmup", "99999900"]
    with subprocess.Popen(command, stderr=terminal) as bench, open(screen, "rb") as shown:
        os.close(terminal)
        line = shown.readline()
        bench.kill()
    assert line.startswith(b"nnctl: run ")
    assert line.rstrip().endswith(b" of 100000000")


def test_inspect_describes_a_model_without_a_daemon(tmp_path):
    report = nnctl_json("inspect", MODEL, env={"NND_RUNTIME_DIR": tmp_path})
    assert report["inputs"] == [{"name": "picture", "type": "float32", "shape": [1, 8, 8, 1]}]
    assert report["outputs"] == [{"name": "scores", "type": "float32", "shape": [1, 10]}]
    assert report["operations"] == {"FULLY_CONNECTED": 2, "SOFTMAX": 1}
    assert report["unsupported"] == []


def test_bench_runs_as_often_as_asked_on_the_named_device(module_daemon):
    before = module_daemon.device("nnapi-reference")["executions"]
    report = nnctl_json("bench", MODEL, "--device", "nnapi-reference", "--runs", 20, "--warmup", 2)
    assert module_daemon.device("nnapi-reference")["executions"] == before + 1 + 2 + 20
    assert 0 < report["min_us"] <= report["median_us"] <= report["p99_us"] <= report["max_us"]
    assert report["compile_ms"] > 0


@pytest.mark.parametrize("command", ["bench", "explain"])
def test_operations_with_no_fast_kernel_are_named(command, tmp_path):
    ports = [[onnx.value(name, [200_000])] for name in "xy"]
    nodes = [onnx.node("Relu", "x", "a"), onnx.node("Tan", "a", "y")]
    (tmp_path / "slow.onnx").write_bytes(onnx.model(nodes, *ports))
    [kernel] = nnctl_json(command, tmp_path / "slow.onnx")["reference_kernels"]
    assert (kernel["operation"], kernel["count"]) == ("TAN", 1) and 10 < kernel["percent"] <= 100
    assert "no fast kernel: 1 TAN (" in nnctl(command, tmp_path / "slow.onnx").stdout
    assert nnctl_json(command, MODEL)["reference_kernels"] == []


def test_an_unreachable_daemon_is_named(tmp_path):
    for words in (["devices"], ["run", MODEL, SEVEN]):
        assert str(tmp_path) in failure(*words, env={"NND_RUNTIME_DIR": tmp_path})


def test_a_daemon_that_dies_ends_the_command(daemon):
    command = [BUILD / "bin/nnctl", "bench", MODEL, "--warmup", "100000000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as bench:
        wait_until(lambda: daemon.device("nnd-cpu")["executions"] > 0)
        daemon.kill()
        assert bench.wait(60) == 1
        assert bench.stderr.read().count("\n") == 1

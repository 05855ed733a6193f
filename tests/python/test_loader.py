"""Model files from C and C++: the checks in tests/loader, the examples, and the manual."""

import re
import shutil

import pytest
import tiny_language
from harness import BUILD, ROOT, run
from loader_models import counting_loop, doubler, running_sum

pytestmark = pytest.mark.usefixtures("module_daemon")
DIGITS = ROOT / "examples/digits/digits.tflite"
LIBRARY = BUILD / "lib/libnnd.so"
FLAGS = [f"-I{ROOT}/client_lib/include", f"-I{ROOT}/core/include", "-Wall", "-Wextra", "-Werror"]


def samples(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / page).read_text())


def test_the_checks_pass(tmp_path):
    (tmp_path / "doubler.onnx").write_bytes(doubler())
    (tmp_path / "loop.onnx").write_bytes(counting_loop())
    (tmp_path / "talker.onnx").write_bytes(tiny_language.model(fused=True))
    running_sum(tmp_path)
    assert "[  PASSED  ]" in run(BUILD / "tests/loader_checks", cwd=tmp_path).stdout


@pytest.mark.parametrize("name", ["run_model", "run_model_c"])
def test_run_model_prints_each_output_or_the_cause(name, tmp_path):
    program, path = BUILD / f"examples/example_{name}", tmp_path / "m.onnx"
    failed = run(program, path, check=False)
    assert failed.returncode == 1 and "No such file" in failed.stderr
    path.write_bytes(doubler())
    assert run(program, path).stdout == "twice [1, 3]\nnegated [1, 3]\n"


def test_the_camera_sees_ones_and_sevens():
    lines = run(BUILD / "examples/example_camera", DIGITS).stdout.splitlines()
    assert lines == [f"frame {frame}: {'17'[frame % 2]}" for frame in range(6)]


@pytest.mark.parametrize("language, standard", [("c", "c99"), ("c++", "c++11")])
def test_the_c_header_stands_alone_and_declares_what_is_exported(language, standard):
    twice = "#include <nnd/c_api.h>\n" * 2
    command = ["cc", "-x", language, f"-std={standard}", "-pedantic-errors", *FLAGS]
    run(*command, "-fsyntax-only", "-", input=twice)
    declared = re.findall(r"\b(nnd_\w+)\(", run(*command, "-E", "-", input=twice).stdout)
    exported = re.findall(r" T (nnd_\w+)", run("nm", "-D", LIBRARY).stdout)
    assert sorted(declared) == sorted(exported)


def build_and_run(folder, name, source, *flags):
    shutil.copy(DIGITS, folder)
    (folder / name).write_text(source)
    run(*flags, *FLAGS, name, LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}", cwd=folder)
    return run("./a.out", cwd=folder).stdout


def test_the_cpp_samples_in_the_readme_and_the_manual_run(tmp_path):
    (first,) = samples("README.md", "cpp")
    include, _, body = first.partition("\n")
    source = f"""{include}
        #include <iostream>
        nnd::Status Samples() {{
          const std::vector<float> pixels(64);
          {body}
          std::cout << scores.size();
          {"".join(samples("docs/model-files.md", "cpp"))}
          std::cout << ToString(batched.outputs()[0].shape);
          return {{}};
        }}
        int main() {{ std::cout << Samples().message(); }}"""
    assert build_and_run(tmp_path, "a.cc", source, "c++", "-std=c++20") == "10[4, 10]"


def test_the_c_sample_in_the_manual_runs(tmp_path):
    (sample,) = samples("docs/model-files.md", "c")
    assert build_and_run(tmp_path, "a.c", sample, "cc", "-std=c99") == "10 scores\n"

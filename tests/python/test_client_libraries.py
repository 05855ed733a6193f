"""The two client libraries as a program meets them: headers, symbols, and the examples."""

import re

import pytest
from harness import BUILD, ROOT, run

INCLUDE = ROOT / "client_lib/include"
C_HEADERS = sorted((INCLUDE / "android").glob("*.h"))
C_LIBRARY = BUILD / "lib/libneuralnetworks.so"
CPP_LIBRARY = BUILD / "lib/libnnd.so"
STRICT = ["-Wall", "-Wextra", "-pedantic-errors", "-Werror"]


def exported(library):
    listing = run("nm", "--dynamic", "--defined-only", "--demangle", library).stdout
    return {line.split(maxsplit=2)[2] for line in listing.splitlines()}


def dynamic_entries(library, kind):
    return re.findall(rf"\({kind}\).*\[(.*)\]", run("readelf", "--dynamic", library).stdout)


def test_the_c_library_exports_the_functions_of_its_headers_and_nothing_else():
    source = run("cc", "-E", f"-I{INCLUDE}", *C_HEADERS).stdout
    declared = set(re.findall(r"\b(ANeuralNetworks\w+)\(", source))
    assert len(declared) == 75
    assert exported(C_LIBRARY) == declared
    assert dynamic_entries(C_LIBRARY, "SONAME") == ["libneuralnetworks.so"]


def test_the_cpp_library_exports_only_its_namespace():
    assert dynamic_entries(CPP_LIBRARY, "SONAME") == ["libnnd.so.1"]
    symbols = exported(CPP_LIBRARY)
    assert "nnd::api::Execution::Compute()" in symbols
    assert [name for name in symbols if not name.startswith(("nnd::", "nnd_"))] == []


@pytest.mark.parametrize("library", [C_LIBRARY, CPP_LIBRARY], ids=lambda path: path.name)
def test_a_client_library_brings_no_grpc_or_protobuf_into_its_host(library):
    needed = dynamic_entries(library, "NEEDED")
    assert any(name.startswith("libnghttp2") for name in needed)
    assert [name for name in needed if re.search("grpc|protobuf|absl|XNNPACK", name)] == []


@pytest.mark.parametrize("header", C_HEADERS, ids=lambda path: path.name)
@pytest.mark.parametrize("language, standard", [("c", "c99"), ("c++", "c++11")])
def test_each_c_header_stands_alone(header, language, standard):
    command = ["cc", "-x", language, f"-std={standard}", *STRICT, f"-I{INCLUDE}", "-fsyntax-only"]
    twice = f"#include <android/{header.name}>\n" * 2
    assert run(*command, "-", input=twice).stderr == ""


@pytest.mark.parametrize(
    "name, lines",
    [
        ("dense", ["1 1 2 -> 9.5 0", "1 1 4 -> 15.5 2", "1 1 6 -> 21.5 4"]),
        ("shapes", ["[2] 1 4", "[3] 9 16 25"]),
        ("pipeline", ["level 1 -> mean 2", "level 2 -> mean 4", "level 4 -> mean 8"]),
    ],
)
def test_an_example_prints_its_results(module_daemon, name, lines):
    assert run(BUILD / f"examples/example_{name}").stdout.splitlines() == lines


def test_the_sample_in_the_manual_builds_and_runs(module_daemon, tmp_path):
    sample = re.search(r"```cpp\n(.*?)```", (ROOT / "docs/cpp-api.md").read_text(), re.DOTALL)[1]
    main = "int main() { float x[4] = {3}, y[4]; return Square(x, y).ok() ? y[0] : 1; }"
    (tmp_path / "square.cc").write_text(sample + main)
    folders = [f"-I{INCLUDE}", f"-I{ROOT}/core/include", f"-Wl,-rpath,{CPP_LIBRARY.parent}"]
    run("c++", "-std=c++20", *folders, "square.cc", CPP_LIBRARY, "-o", "square", cwd=tmp_path)
    assert run(tmp_path / "square", check=False).returncode == 9

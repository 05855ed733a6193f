"""Our C headers against the list of Android's enumerators, structs and signatures."""

import json

from harness import ROOT, run

ABI = ROOT.parent / "shared/nnapi/abi.json"


def test_the_headers_declare_androids_abi():
    abi = json.loads(ABI.read_text())
    lines = ["#include <android/NeuralNetworksExtensions.h>", "#include <stddef.h>"]

    def require(condition):
        lines.append(f'_Static_assert({condition}, "{condition}");')

    def require_type(found, expected):
        require(f"__builtin_types_compatible_p({found}, {expected})")

    for values in [*abi["enums"].values(), abi["constants"]]:
        for name, value in values.items():
            require(f"{name} == {value}")
    for name in abi["opaque_types"]:
        require_type(name, f"struct {name}")
    for name, underlying in abi["typedefs"].items():
        require_type(name, underlying)
    for name, fields in abi["structs"].items():
        members = "".join(f"{kind} {field}; " for kind, field in fields)
        lines.append(f"struct Their{name} {{ {members}}};")
        require(f"sizeof({name}) == sizeof(struct Their{name})")
        for kind, field in fields:
            require(f"offsetof({name}, {field}) == offsetof(struct Their{name}, {field})")
            require_type(f"__typeof__((({name}*)0)->{field})", kind)
    for name, function in abi["functions"].items():
        parameters = ", ".join(kind for kind, _ in function["params"]) or "void"
        require_type(f"__typeof__({name})", f"{function['returns']}({parameters})")

    command = ["cc", "-x", "c", "-Werror", f"-I{ROOT}/client_lib/include", "-fsyntax-only", "-"]
    assert run(*command, input="\n".join(lines)).stderr == ""

"""What several stand-ins share."""

KERNEL = "__global__ void step(float* weight) { *weight -= 1; }\n"


def includes(headers):
    return "".join(f"#include <{header}>\n" for header in headers.split())


def torch_module(headers="", body=KERNEL, value="torch::ones({6, 7}).sum().item<long>()"):
    """A pybind11 module whose `answer()` gives `value`.

    Not every pair of nvcc and gcc can parse torch/extension.h, so it belongs in a `.cu` file.
    """
    return f"""{includes("torch/extension.h " + headers)}{body}
static long answer() {{ return {value}; }}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, bound) {{ bound.def("answer", &answer); }}
"""

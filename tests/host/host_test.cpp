#include "base/process.hpp"
#include "host/distributions.hpp"
#include "host/probe.hpp"
#include "host/python.hpp"
#include "support/testing.hpp"

namespace envctl::host {
namespace {

using namespace testing;

class Node : public ::testing::Test {
 protected:
  void add_nvidia_smi(const std::string& script) {
    write_file(root_.path() / "bin/nvidia-smi", "#!/bin/sh\n" + script, 0777);
  }
  void add_kernel_files(const std::string& model) {
    const Path folder = root_.path() / "proc/driver/nvidia";
    write_file(
        folder / "version",
        "NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.104.05  Sat Aug 19\nGCC 11.4.0\n");
    write_file(folder / "gpus/0000:07:00.0/information", "Model: \t\t " + model + "\nIRQ: 5\n");
  }
  Target probe() const { return probe_gpus(root_.path()); }

  TempFolder root_;
  ScopedVariable path_{"PATH", (root_.path() / "bin").string()};
};

TEST_F(Node, WithNoDriverHasNoGpu) {
  EXPECT_EQ(probe(), Target());
  add_nvidia_smi("echo 'NVIDIA-SMI has failed'; exit 9");
  EXPECT_EQ(probe(), Target());
}

TEST_F(Node, IsReadFromTheKernelAloneWhereThatTellsAll) {
  add_kernel_files("NVIDIA A100-SXM4-80GB");
  add_nvidia_smi("echo '1.0, NVIDIA H100, 9.0'");
  EXPECT_EQ(probe(), (Target{.gpus = {{80}},
                             .gpu_models = {"NVIDIA A100-SXM4-80GB"},
                             .driver = Version::parse("535.104.05")}));
}

TEST_F(Node, AsksNvidiaSmiOfAnUnknownModel) {
  add_kernel_files("NVIDIA Z9");
  add_nvidia_smi("echo '580.65.06, NVIDIA Z9, 12.1'; echo '580.65.06, Tesla T4, 7.5'");
  EXPECT_THAT(to_strings(probe().gpus), ElementsAre("sm_75", "sm_121"));
}

TEST_F(Node, CopesWithADriverThatKnowsNoComputeCapability) {
  add_nvidia_smi("case $1 in *compute_cap*) exit 2;; esac; echo '470.57.02, Tesla V100-SXM2-32GB'");
  EXPECT_THAT(to_strings(probe().gpus), ElementsAre("sm_70"));
  EXPECT_EQ(probe().driver, Version::parse("470.57.02"));
}

TEST(Python, IsProbedWithoutRunningAnyPackage) {
  const TempFolder folder;
  const Path venv = folder.path() / "venv";
  output_of({.argv = {"python3", "-m", "venv", "--without-pip", venv.string()}});
  const Path site = probe_python(venv / "bin/python", {}).sites.at(0);
  make_folders(folder.path() / "added");
  write_file(
      site / "trap.pth",
      fmt::format("import os, site; site.addsitedir('{}/under'); os._exit(3)\n", folder.path()));
  write_file(folder.path() / "under/more.pth", "../added\n");
  write_file(site / "sitecustomize.py", "import os; os._exit(4)");
  write_file(folder.path() / "checkout/sysconfig.py", "import os; os._exit(5)");

  const Python python =
      probe_python(venv / "bin/python", {{"PYTHONPATH", (folder.path() / "checkout").string()}});
  EXPECT_EQ(python.prefix, venv);
  EXPECT_NE(python.base_prefix, venv);
  EXPECT_EQ(python.path.front(), folder.path() / "checkout");
  EXPECT_EQ(python.path.back(), folder.path() / "added");
  EXPECT_THAT(python.extension_suffix, HasSubstr(replace_all(python.version.leading(2), ".", "")));
  EXPECT_THAT(error_of([] { probe_python("true"); }), HasSubstr("does not run as a Python"));
}

TEST(Distributions, AreReadFromWheelsAndEggs) {
  const TempFolder site;
  write_file(site.path() / "My_Pkg-1.0.dist-info/METADATA",
             "Name: My_Pkg\r\nVersion: 1.0+cu121\r\nRequires-Dist: a>=1\r\n\r\nVersion: 9\r\n");
  write_file(site.path() / "My_Pkg-1.0.dist-info/RECORD",
             "x.py,sha256=0,1\r\n\"a,\"\"b\"\".py\",,\r\n");
  write_file(site.path() / "egg-2-py3.11.egg-info/requires.txt", "b\n\n[x:os_name=='nt']\nc\n");
  write_file(site.path() / "egg-2-py3.11.egg-info/installed-files.txt", "../egg/__init__.py\n");
  write_file(site.path() / "flat.egg-info", "Name: flat\nVersion: 3\n");
  make_folders(site.path() / "~orch-2.0.dist-info");

  const auto found = read_distributions(site.path());
  ASSERT_EQ(found.size(), 3);
  EXPECT_EQ(found[0].label(), "my-pkg 1.0+cu121");
  EXPECT_THAT(found[0].requirements, ElementsAre("a>=1"));
  EXPECT_THAT(found[0].read_files(), ElementsAre("x.py", "a,\"b\".py"));
  EXPECT_EQ(found[1].label(), "egg 2");
  EXPECT_THAT(found[1].requirements, ElementsAre("b", "c; (os_name=='nt') and extra == \"x\""));
  EXPECT_THAT(found[1].read_files(), ElementsAre("egg/__init__.py"));
  EXPECT_EQ(found[2].label(), "flat 3");
}

}  // namespace
}  // namespace envctl::host

#include "elf/fatbin.hpp"

#include "base/error.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace envctl;
  std::vector<elf::GpuImage> images;
  try {
    images = elf::gpu_images({reinterpret_cast<const char*>(data), size});
  } catch (const Error&) {
    return 0;
  }
  for (const elf::GpuImage& image : images) {
    image.ptx_version();
    image.code.runs_on({90});
  }
  return 0;
}

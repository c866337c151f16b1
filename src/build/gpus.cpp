#include "build/gpus.hpp"

#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace envctl::build {
namespace {

// Code for a system on a chip does not load on a card.
bool is_embedded(Gpu gpu) {
  return contains(std::vector{53, 62, 72, 87, 88, 101}, gpu.sm);
}

}  // namespace

std::vector<Gpu> nvcc_architectures(const std::vector<Gpu>& gpus, std::string_view known_to_nvcc) {
  std::set<Gpu> known;
  for (const std::string_view word : split_words(known_to_nvcc)) {
    if (const auto sm = parse_number(split_once(word, "sm_").second)) {
      known.insert({static_cast<int>(*sm)});
    }
  }
  std::set<Gpu> lowered;
  for (const Gpu gpu : gpus) {
    const auto best = std::find_if(known.rbegin(), known.rend(), [&](Gpu each) {
      return each == gpu || (!is_embedded(each) && GpuCode{.gpu = each}.runs_on(gpu));
    });
    if (best == known.rend()) {
      throw Error("the locked nvcc cannot compile for {}", gpu.str())
          .hint("choose a torch whose CUDA release supports that GPU, or remove it from `--gpu`");
    }
    lowered.insert(*best);
  }
  return {lowered.begin(), lowered.end()};
}

std::string spell_gpus(const std::vector<Gpu>& gpus, std::string_view pattern,
                       std::string_view separator) {
  Strings words;
  words.reserve(gpus.size());
  for (const Gpu gpu : gpus)
    words.push_back(fmt::format(fmt::runtime(pattern), gpu.major_version(), gpu.minor_version()));
  return fmt::to_string(fmt::join(words, separator));
}

}  // namespace envctl::build

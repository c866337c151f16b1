#include "build/bytecode.hpp"

#include <semaphore>

#include "base/embedded.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/process.hpp"

namespace envctl {
std::span<const EmbeddedFile> build_scripts();
}

namespace envctl::build {
namespace {

// About a second of work, against which starting another Python is cheap.
constexpr uint64_t kBytesPerBatch = 4 << 20;
constexpr uint64_t kMemoryPerCompiler = 256 << 20;

struct Compilation {
  size_t index;
  std::string key;
  uint64_t bytes = 0;
  /// The names of the files for each run of Python, as its input.
  Strings batches;
};

bool is_module(const store::Member& member) {
  return member.type == store::Member::Type::file && member.path.ends_with(".py") &&
         !member.path.starts_with("info/");
}

void plan_batches(Compilation& compilation, const store::Entry& source) {
  for (const store::Member& member : source.members) {
    if (!is_module(member)) continue;
    if (compilation.bytes >= compilation.batches.size() * kBytesPerBatch) {
      compilation.batches.emplace_back();
    }
    compilation.batches.back().append(member.path).push_back('\0');
    compilation.bytes += member.size;
  }
}

void compile_batch(const Path& python, const Path& from, const Path& to, const std::string& names) {
  const Outcome outcome = run({.argv = {python.native(), "-I", "-S", "-B", "-c",
                                        std::string(embedded_text(build_scripts(), "bytecode.py")),
                                        from.native(), to.native()},
                               .variables = Variables{{"LC_ALL", "C"}},
                               .input = names});
  if (outcome.ok()) return;
  if (const auto code = parse_number(trim(outcome.out))) {
    throw os_error("write bytecode in", to, static_cast<int>(*code));
  }
  throw Error("Python failed with status {} while compiling `{}`{}", outcome.status, from,
              quote_tail(outcome.err))
      .hint("`--no-bytecode` skips this step");
}

}  // namespace

std::vector<std::optional<store::Entry>> bytecode_for(const store::Store& store,
                                                      std::span<const store::Entry* const> sources,
                                                      const Version& python,
                                                      const std::function<Path()>& interpreter,
                                                      Reporter& reporter) {
  std::vector<Compilation> wanted;
  Strings keys;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (sources[i] == nullptr || std::ranges::none_of(sources[i]->members, is_module)) continue;
    keys.push_back(bytecode_key(*sources[i], python));
    wanted.push_back({i, keys.back()});
  }

  std::vector<std::optional<store::Entry>> results(sources.size());
  auto found = store.find_all(keys);
  for (size_t i = 0; i < wanted.size(); ++i) results[wanted[i].index] = std::move(found[i]);
  std::erase_if(wanted, [&](const Compilation& each) { return results[each.index].has_value(); });
  if (wanted.empty()) return results;

  size_t batches = 0;
  for (Compilation& each : wanted) {
    plan_batches(each, *sources[each.index]);
    batches += each.batches.size();
  }
  std::ranges::sort(wanted, std::greater(), &Compilation::bytes);

  const Path program = interpreter();
  const unsigned jobs = usable_jobs(kMemoryPerCompiler);
  std::counting_semaphore<> slots(jobs);
  Step step(reporter, "Compiling bytecode", batches);
  const auto compile = [&](const Compilation& each, const Path& tree, size_t batch) {
    slots.acquire();
    const std::unique_ptr<void, std::function<void(void*)>> slot(&slots,
                                                                 [&](void*) { slots.release(); });
    compile_batch(program, sources[each.index]->root, tree, each.batches[batch]);
    step.advance();
  };
  parallel_for(
      wanted.size(),
      [&](size_t i) {
        const Compilation& each = wanted[i];
        results[each.index] = store.produce(each.key, [&](const Path& tree) {
          parallel_for(
              each.batches.size(), [&](size_t batch) { compile(each, tree, batch); }, jobs);
        });
      },
      jobs);
  return results;
}

}  // namespace envctl::build

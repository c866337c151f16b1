#include "fetch/pip_stream.hpp"

#include <array>

#include "base/text.hpp"

namespace envctl::fetch {
namespace {

constexpr const char* kName = "pip's output";

class PipedFile final : public Stream {
 public:
  PipedFile(const Fd& pipe, uint64_t size) : pipe_(pipe), size_(size), left_(size) {}

  std::string_view next() override {
    const std::span part(buffer_.get(), std::min<uint64_t>(left_, kChunkBytes));
    const size_t count = read_full(pipe_, part, kName);
    left_ -= count;
    return {part.data(), count};
  }
  uint64_t size() const override { return size_; }

 private:
  const Fd& pipe_;
  uint64_t size_;
  uint64_t left_;
  std::unique_ptr<char[]> buffer_ = std::make_unique_for_overwrite<char[]>(kChunkBytes);
};

}  // namespace

PipStream::PipStream(const clients::Batch& batch, const Path& folder, const Indexes& indexes,
                     const Path& tools) {
  Command pip = clients::pip_for_stream(batch, folder, indexes, tools);
  auto [reading, writing] = make_pipe();
  pipe_ = std::move(reading);
  const auto run_into = [](Command command, const Fd output) {
    command.output_fd = output.get();
    run(command);
  };
  pip_ = std::async(std::launch::async, run_into, std::move(pip), std::move(writing));
}

std::unique_ptr<Stream> PipStream::next_file() {
  std::array<char, 20> digits{};
  const auto size = parse_number({digits.data(), read_full(pipe_, digits, kName)});
  return size ? std::make_unique<PipedFile>(pipe_, *size) : nullptr;
}

}  // namespace envctl::fetch

// Wheels straight from pip's connection, so that they are unpacked as they arrive and never stored.
#pragma once

#include <future>

#include "clients/client_calls.hpp"
#include "fetch/stream.hpp"

namespace envctl::fetch {

/// Starts pip. Each call of `next_file` takes one record of the batch, in their order.
class PipStream {
 public:
  PipStream(const clients::Batch& batch, const Path& folder, const Indexes& indexes,
            const Path& tools);

  /// Null once pip has given up. The file before must have been read to its end.
  std::unique_ptr<Stream> next_file();

 private:
  std::future<void> pip_;
  /// Closed first, which ends a pip that is still writing.
  Fd pipe_;
};

}  // namespace envctl::fetch

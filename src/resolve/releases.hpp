// From what an index says of a release to a record that libsolv can judge.
#pragma once

#include <vector>

#include "solve/solve.hpp"

namespace envctl::resolve {

/// Gives an sdist the recipe of the manifest that covers its release. False if there is none.
bool adopt_recipe(Record& sdist, const Manifest& manifest);

/// The manifest's wheel of the same release for another Python, as this file; else nothing.
std::optional<Record> borrow_measurements(const Record& wheel, const Manifest& manifest);

/// Adds what names and labels say of CUDA, as in `cupy-cuda13x` and `2.6.0+cu124`.
void add_cuda_labels(std::vector<Record>& chosen, const solve::Goal& goal, const StackNames& names);

/// Of packages that serve one purpose, such as OpenCV's, keeps one, which stands in for the others.
void merge_interchangeable(std::vector<Record>& chosen, const solve::Goal& goal,
                           const Manifest& manifest);

}  // namespace envctl::resolve

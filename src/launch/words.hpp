// Text and path helpers that need no C library.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace envctl::launch {

using Words = std::vector<std::string>;

std::string concat(std::initializer_list<std::string_view> parts);
std::string join(const Words& words, std::string_view separator);
/// The parts between any of `separators`, without the empty ones.
Words fields(std::string_view text, std::string_view separators);
bool has(std::string_view text, std::string_view part);
bool has(const Words& words, std::string_view word);

std::string decimal(uint64_t number);
/// Takes one number and the character after it off the front.
uint64_t take_number(std::string_view& text);
/// Sixteen hex digits that tell texts apart; no defence against an adversary.
std::string digest(std::string_view text);
/// Compares versions made of numbers and dots, such as 535.104.05.
bool is_older(std::string_view version, std::string_view other);
/// The numbers and dots at the start of `text`.
std::string leading_version(std::string_view text);

/// What precedes the last slash; empty for a bare name and for what lies in `/`.
std::string_view folder_of(std::string_view path);
std::string_view name_of(std::string_view path);
/// Whether `path` is `folder` or lies below it.
bool is_under(std::string_view path, std::string_view folder);
/// The way from a folder to a path. Both start from the same root and have no `.` or `..`.
std::string relative_path(std::string_view folder, std::string_view path);

}  // namespace envctl::launch

#include "check/python_imports.hpp"

#include "support/testing.hpp"

namespace envctl::check {
namespace {

using namespace testing;

/// Guarded names end in `?`.
Strings imports_in(std::string_view source) {
  Strings names;
  for (const ImportStatement& statement : parse_imports(source, "a/b/c.py"))
    names.push_back(statement.name + (statement.guarded ? "?" : ""));
  return names;
}

TEST(PythonImports, AreMadeAbsolute) {
  EXPECT_THAT(imports_in("import x.y as z, w  # import no\nfrom ..d import (\n  e,\n  f as g)"),
              ElementsAre("x.y", "w", "a.d", "a.d.e", "a.d.f"));
  EXPECT_THAT(imports_in("from . import \\\n  h\nfrom .i import *"),
              ElementsAre("a.b", "a.b.h", "a.b.i"));
  EXPECT_EQ(module_name_of("a/b/__init__.py"), "a.b");
  EXPECT_EQ(module_name_of("a/b.abi3.so"), "a.b");
}

TEST(PythonImports, AreGuardedUnlessTheirFailureIsRaised) {
  EXPECT_THAT(imports_in("try:\n  import x\nexcept ImportError:\n  import y\nif z:\n  import z"),
              ElementsAre("x?", "y?", "z?"));
  EXPECT_THAT(imports_in("try:\n  import x\nexcept ImportError:\n  raise Help()"),
              ElementsAre("x"));
}

TEST(PythonImports, InStringsAndBrokenSourceAreHarmless) {
  EXPECT_THAT(imports_in("'''Use:\nimport x\n'''\nimport y\ns = '''\nimport z"), ElementsAre("y"));
  EXPECT_THAT(imports_in("from ..... import (x"), ElementsAre("", ".x"));
}

}  // namespace
}  // namespace envctl::check

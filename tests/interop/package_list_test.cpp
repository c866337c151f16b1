#include "interop/package_list.hpp"

#include "base/toml_edit.hpp"
#include "support/testing.hpp"

namespace envctl::testing {
namespace {

// The first file is the one that is read.
PackageList list_in(const std::vector<std::pair<std::string, std::string>>& files) {
  const TextSource source = [&](const Path& path) {
    return std::ranges::find(files, path.filename().native(), [](auto& f) { return f.first; })
        ->second;
  };
  Manifest manifest;
  manifest.add(Record{.name = "python"});
  manifest.add(Record{.name = "make", .origin = CondaFile()});
  PackageList list;
  if (files[0].first.ends_with(".yml")) {
    read_conda_environment(files[0].first, source, manifest, false, list);
  } else {
    read_requirements(files[0].first, source, list);
  }
  return list;
}

Strings texts_of(const std::vector<PackageList::Item>& items) {
  Strings texts;
  for (const PackageList::Item& item : items) texts.push_back(item.text);
  return texts;
}

TEST(RequirementsFile, TakesCommentsContinuationsOptionsAndIncludes) {
  const std::string hash(64, 'a');
  const PackageList list =
      list_in({{"r.txt", "# top \\\na>=1, \\\n  <2 --hash sha256:" + hash +
                             " # why\n\n-e ./b\n-rmore.txt\n--constraint='c.txt'\n"
                             "git+https://example.org/d.git#egg=d"},
               {"more.txt", "c; os_name == 'nt'\n-f https://example.org/whl/cu118/all.html\n"},
               {"c.txt", "e<3\n"}});
  EXPECT_THAT(texts_of(list.items), ElementsAre("a>=1,   <2", "./b", "c; os_name == 'nt'",
                                                "git+https://example.org/d.git#egg=d"));
  EXPECT_EQ(list.items[0].place, "r.txt:2");
  EXPECT_THAT(list.items[0].hashes, ElementsAre(hash));
  EXPECT_TRUE(list.items[1].editable);
  EXPECT_THAT(texts_of(list.constraints), ElementsAre("e<3"));
  EXPECT_EQ(list.flavour, "cu118");
}

TEST(RequirementsFile, AMistakeGetsItsLine) {
  for (const auto& [text, words] : StringMap{{"a\n--index-ulr x", "r.txt:2: `--index-ulr`"},
                                             {"--editabel .", "did you mean `--editable`"},
                                             {"a --hash=md5:00", "is not a SHA-256"},
                                             {"-r r.txt", "includes itself"},
                                             {"-e", "names no package"},
                                             {"git+https://${T}@example.org/a", "not expanded"}}) {
    const std::string file = text;
    EXPECT_THAT(error_of([&] { list_in({{"r.txt", file}}); }), HasSubstr(words));
  }
}

TEST(CondaEnvironment, SpecsAreWrittenAsForPip) {
  for (const auto& [conda, pip] :
       StringMap{{"scipy=1.11", "scipy==1.11.*"},
                 {"scipy==1.11", "scipy==1.11"},
                 {"scipy=1.11.0", "scipy==1.11.0"},
                 {"scipy 1.11.*", "scipy==1.11.*"},
                 {"scipy >= 1.1.*, <2", "scipy>=1.1,<2"},
                 {"scipy=*", "scipy"},
                 {"Libcst=1.0=py311_0", "libcst==1.0"},
                 {"cuda-python", "cuda-python"},
                 {"scipy[version='>=1.2, <2', build=py*]", "scipy>=1.2,<2"},
                 {"scipy>=1[channel=conda-forge]", "scipy>=1"},
                 {"six 1.0 pyhd8_0", "six==1.0"},
                 {"pytorch::pytorch>=2", "torch>=2"},
                 {"cudatoolkit=11.8.0", "cuda==11.8.*"},
                 {"python=3.10.4=h1_0", "python==3.10.*"},
                 {"librosa", "librosa"},
                 {"opencv=4.10.0", "opencv-python==4.10.0.*"},
                 {"py-opencv=4.10.0=py311_0", "opencv-python==4.10.0.*"},
                 {"python-lmdb=1.5.1", "lmdb==1.5.1"},
                 {"make", "conda::make"}}) {
    EXPECT_THAT(texts_of(list_in({{"e.yml", "dependencies:\n- " + conda}}).items),
                ElementsAre(pip));
  }
}

TEST(CondaEnvironment, ThePipSectionIsARequirementsFile) {
  const PackageList list = list_in(
      {{"e.yml", "name: x\ndependencies:\n- _libgcc_mutex\n- git\n- pip:\n  - a==1\n  - -r r.txt"},
       {"r.txt", "b"}});
  EXPECT_THAT(texts_of(list.items), ElementsAre("a==1", "b"));
  EXPECT_THAT(list.remarks, ElementsAre(HasSubstr(": _libgcc_mutex;")));
  EXPECT_THAT(list.losses, ElementsAre(HasSubstr("`git` needs conda-forge")));
}

TEST(CondaEnvironment, AnUnknownNameIsNeverSentToPyPIAndNeverDroppedInSilence) {
  for (const std::string name : {"lab-tools", "lmdb", "numpy-base", "librich", "cuda-quantum"}) {
    PackageList list = list_in({{"e.yml", "dependencies:\n- " + name + "=1.0=py311h0_0"}});
    EXPECT_THAT(list.items, IsEmpty());
    list.remarks.insert(list.remarks.end(), list.losses.begin(), list.losses.end());
    EXPECT_THAT(list.remarks, ElementsAre(HasSubstr(name)));
  }
}

TEST(CondaEnvironment, AKeyOrABuildThatIsLeftOutIsNamed) {
  const PackageList list = list_in(
      {{"e.yml", "platforms: [linux-64]\ndependencies:\n- pytorch=2.5.1=py3.12_cuda12.1_0"}});
  EXPECT_THAT(list.remarks, ElementsAre(HasSubstr("`platforms`"), HasSubstr("py3.12_cuda12.1_0")));
}

TEST(CondaEnvironment, AliasesCannotExpandWithoutBound) {
  for (const std::string start : {"dependencies:\n", "dependencies:\n- pip:\n"}) {
    std::string text = "x: &a " + std::string(100'000, 'a') + "\n" + start;
    for (int i = 0; i < 20'000; ++i) text += start.ends_with("pip:\n") ? "  - *a\n" : "- *a\n";
    EXPECT_THAT(error_of([&] { list_in({{"e.yml", text}}); }), HasSubstr("expands to more than"));
  }
}

TEST(CondaEnvironment, AMistakeGetsItsLine) {
  for (const auto& [text, words] :
       StringMap{{"name: x\ndependancies: []", "e.yml:2: unknown key"},
                 {"dependencies:\n- a\n- [b", "e.yml:"},
                 {"dependencies:\n- pipp: [a]", "e.yml:2: expected"},
                 {"dependencies: []\npip: [a]", "e.yml:2: `pip:` is outside"},
                 {"dependencies: []\n---\na: b", "e.yml:3: a second"},
                 {"numpy", "has no `dependencies`"},
                 {std::string(100'000, '['), "e.yml:1"}}) {
    const std::string file = text;
    EXPECT_THAT(error_of([&] { list_in({{"e.yml", file}}); }), HasSubstr(words));
  }
}

TEST(TomlEditor, KeepsAListWhoseCommasLeadItsLines) {
  TomlEditor editor("p = [ 'a' # one\n    , 'b' # two\n    ,\n]\n", "t");
  editor.remove_items("p", [](const std::string& item) { return item == "a"; });
  editor.append_items("p", {"c", "d"});
  EXPECT_THAT(Toml::parse(editor.text(), "t").strings("p"), ElementsAre("b", "c", "d"));
}

}  // namespace
}  // namespace envctl::testing

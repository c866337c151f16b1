#include "build/steps.hpp"

#include "build/file_tree.hpp"

namespace envctl::build {
namespace {

struct Backend {
  std::string name = "setuptools.build_meta:__legacy__";
  Strings path;
};

std::vector<Recipe::Step> steps_of(const Recipe& recipe) {
  return recipe.steps.empty() ? std::vector<Recipe::Step>(1) : recipe.steps;
}

Backend backend_of(const Path& folder) {
  if (!is_file(folder / "pyproject.toml")) return {};
  const Toml file = Toml::read(folder / "pyproject.toml");
  const Toml* system = file.find("build-system");
  if (system == nullptr || system->find("build-backend") == nullptr) return {};
  return {system->text("build-backend"), system->strings("backend-path")};
}

Path call_backend(const std::string& goal, const Recipe::Step& step,
                  const BuildEnvironment& environment) {
  Path output = environment.own_folder() / ("wheel-" + random_name());
  const Backend backend = backend_of(environment.source() / step.folder);
  Strings argv{environment.fill("{python}"),
               environment.script("backend.py"),
               goal,
               output.native(),
               backend.name,
               fmt::format("{}", fmt::join(backend.path, ":"))};
  for (const auto& [key, value] : step.settings)
    argv.push_back(key + "=" + environment.fill(value));
  environment.run("the build backend", argv, step.folder, step.variables);
  return output;
}

// A dry run of make is the only way to learn how many files it will compile.
void announce_make(const Recipe::Step& step, const BuildEnvironment& environment) {
  Strings argv{"make", "--dry-run", "--keep-going"};
  for (const std::string& word : step.arguments) argv.push_back(environment.fill(word));
  const std::string commands = environment.try_run(argv, step.folder, step.variables).out;
  environment.announce(std::ranges::count_if(split_lines(commands), [](std::string_view line) {
    return contains(line, " -c ") || contains(line, " -dc ");
  }));
}

void run_tool(const Recipe::Step& step, const BuildEnvironment& environment) {
  const auto run = [&](Strings argv, const Strings& arguments) {
    argv.insert(argv.end(), arguments.begin(), arguments.end());
    for (std::string& word : argv) word = environment.fill(word);
    environment.run(fmt::format("`{}`", Path(argv.front()).filename()), argv, step.folder,
                    step.variables);
  };
  if (step.kind == Recipe::Step::Kind::make) {
    announce_make(step, environment);
    run({"make", "-j{jobs}"}, step.arguments);
  } else if (step.kind == Recipe::Step::Kind::cmake) {
    run({"cmake", "-S", ".", "-B", "build", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release",
         "-DCMAKE_PREFIX_PATH={prefix}"},
        step.arguments);
    run({"cmake", "--build", "build"}, {});
  } else {
    run({}, step.arguments);
  }
}

}  // namespace

void apply_patches(const Recipe& recipe, const BuildEnvironment& environment) {
  if (recipe.patches.empty()) return;
  const FileTree tree = FileTree::of_folder(environment.source());
  for (const Recipe::Patch& patch : recipe.patches) {
    bool matched = false;
    bool applied = false;
    for (const FileTree::Item& item : tree.items) {
      if (!item.link.empty() || !glob_match(patch.files, item.path)) continue;
      matched = true;
      const std::string text = read_file(tree.root / item.path);
      if (!contains(text, patch.from)) continue;
      applied = true;
      write_file(tree.root / item.path, replace_all(text, patch.from, environment.fill(patch.to)),
                 item.executable ? 0777 : 0666);
    }
    if (applied || patch.optional) continue;
    throw Error("a patch does not apply: {}",
                matched ? fmt::format("`{}` does not contain `{}`", patch.files, patch.from)
                        : fmt::format("the source has no `{}`", patch.files))
        .hint("use the revision that the recipe is for, or give your own recipe with `--manifest`");
  }
}

std::vector<Path> run_steps(const Record& record, const BuildEnvironment& environment) {
  std::vector<Path> wheels;
  for (const Recipe::Step& step : steps_of(*record.recipe)) {
    if (step.kind == Recipe::Step::Kind::wheel) {
      wheels.push_back(
          call_backend(record.is_editable() ? "editable" : "wheel", step, environment));
    } else {
      run_tool(step, environment);
    }
  }
  return wheels;
}

WheelMetadata ask_backend_for_metadata(const Record& record, const BuildEnvironment& environment) {
  const Path folder = call_backend("metadata", steps_of(*record.recipe).front(), environment);
  return WheelMetadata::parse(read_file(folder / dist_info_in(folder) / "METADATA"));
}

Strings ask_backend_for_needs(const Record& record, const BuildEnvironment& environment) {
  const std::string text =
      read_file(call_backend(record.is_editable() ? "needs-editable" : "needs-wheel",
                             steps_of(*record.recipe).front(), environment) /
                "needs");
  const auto lines = split_lines(text);
  return {lines.begin(), lines.end()};
}

std::string dist_info_in(const Path& wheel) {
  for (std::string& name : list_folder(wheel)) {
    if (name.ends_with(".dist-info")) return std::move(name);
  }
  throw Error("the build backend made no `.dist-info`");
}

}  // namespace envctl::build

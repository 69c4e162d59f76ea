#include "oarlock/framework/compile/optimization.h"

#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "oarlock/framework/compile/composites.h"

namespace oarlock {
namespace {

// The parameters without values that operators read, which a run must be fed.
std::vector<std::string> FedParameters(const Graph& graph) {
  std::vector<bool> is_read(graph.values().size());
  for (const Node& node : graph.nodes()) {
    for (const ValueId id : node.Inputs()) is_read[id] = true;
  }
  for (const ValueId id : graph.outputs()) is_read[id] = true;
  std::vector<std::string> names;
  for (ValueId id = 0; id < std::ssize(is_read); ++id) {
    const Value& value = graph.values()[id];
    if (is_read[id] && value.producer < 0 && !value.is_foldable &&
        graph.Describe(id).persistable) {
      names.push_back(value.name);
    }
  }
  return names;
}

// Returns whether it changed the program, which is as InferTypes() gives it.
bool RunPass(const PassInfo& pass, Place place, Program* program) {
  try {
    if (!pass.run(program, place)) return false;
    if (!pass.is_built_in) *program = InferTypes(*program);
    return true;
  } catch (...) {
    RethrowIn("pass " + pass.name);
  }
}

std::map<std::string, int> NotesOf(const Program& program) {
  std::map<std::string, int> notes;
  for (const OpDesc& op : program.main().ops) {
    if (!op.note.empty()) ++notes[op.note];
  }
  return notes;
}

bool RunAndReport(const PassInfo& pass, Place place, Program* program,
                  std::vector<PassReport>* reports) {
  if (reports == nullptr) return RunPass(pass, place, program);
  const size_t ops_before = program->main().ops.size();
  const auto notes_before = NotesOf(*program);
  if (!RunPass(pass, place, program)) return false;
  auto notes = NotesOf(*program);
  for (const auto& [note, count] : notes_before) notes[note] -= count;
  std::erase_if(notes, [](const auto& note) { return note.second <= 0; });
  reports->push_back(
      {pass.name, ops_before, program->main().ops.size(), std::move(notes)});
  return true;
}

}  // namespace

Optimized Optimize(Program program, const ExecutorOptions& options,
                   std::vector<PassReport>* reports) {
  ForgetResizableDims(&program);
  Graph graph(program);
  std::vector<std::string> fed = FedParameters(graph);
  const auto inline_composites = [&] {
    const auto inlined =
        InlineComposites(graph, InliningToRun(options.place, options.optimize));
    if (inlined) graph = Graph(*inlined);
  };
  inline_composites();
  std::vector<PassInfo> passes = AllPasses();
  if (!options.optimize) {
    std::erase_if(passes, std::not_fn(&PassInfo::is_required));
  }
  if (!passes.empty()) {
    program = std::exchange(graph, Graph()).ToProgram();
    for (const PassInfo& pass : passes) {
      if (RunAndReport(pass, options.place, &program, reports) &&
          !pass.is_built_in) {
        fed = FedParameters(Graph(program));
      }
    }
    graph = Graph(std::exchange(program, Program()));
    // A user's pass may have added some.
    inline_composites();
  }
  return {std::move(graph), std::move(fed)};
}

Program OptimizedProgram(const Program& program, const ExecutorOptions& options,
                         std::vector<PassReport>* reports) {
  return Optimize(program, options, reports).graph.ToProgram();
}

std::string ReportsText(const std::vector<PassReport>& reports) {
  std::string text = reports.empty() ? "# No pass changed it.\n"
                                     : "# The passes that changed it:\n";
  for (const PassReport& report : reports) {
    absl::StrAppend(&text, "#   ", report.pass, ": from ", report.ops_before,
                    " operators to ", report.ops_after, "\n");
    for (const auto& [note, count] : report.notes) {
      absl::StrAppend(&text, "#     ", count, " x ", note, "\n");
    }
  }
  return text;
}

}  // namespace oarlock

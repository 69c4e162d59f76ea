#ifndef PYTHON_BINDINGS_SPILL_H_
#define PYTHON_BINDINGS_SPILL_H_

#include <future>
#include <span>

#include "oarlock/framework/program.h"

namespace oarlock::python {

// A program with its constants in a file instead of in memory. The file has no
// name, so nothing can change it, and it goes when they do. Constants stay
// where they are if they are small, or if there is no room on disk.
struct SpilledProgram {
  // Another thread does the writing.
  static std::future<SpilledProgram> Of(const Program& original);

  // Gives back the memory of what has been read. It can still be read again.
  void Release() const;

  Program program;
  std::span<char> mapped = {};
};

}  // namespace oarlock::python

#endif  // PYTHON_BINDINGS_SPILL_H_

#include "oarlock/platform/tables_mutex.h"

#include <pthread.h>

#include <memory>

namespace oarlock {

std::recursive_mutex& TablesMutex() {
  static std::recursive_mutex* const mutex = [] {
    pthread_atfork([] { TablesMutex().lock(); }, [] { TablesMutex().unlock(); },
                   // The child's thread has another id, so it cannot unlock.
                   [] { std::construct_at(&TablesMutex()); });
    return new std::recursive_mutex;
  }();
  return *mutex;
}

}  // namespace oarlock

#include "oarlock/framework/node.h"

#include <exception>
#include <new>

namespace oarlock {

void RethrowIn(std::string_view where) {
  try {
    throw;
  } catch (const Error& error) {
    throw error.In(where);
  } catch (const std::bad_alloc&) {
    throw errors::ResourceExhausted("out of memory").In(where);
  } catch (const std::exception& error) {
    throw errors::External("%s", error.what()).In(where);
  } catch (...) {
    throw errors::External("it threw something that is no std::exception")
        .In(where);
  }
}

}  // namespace oarlock

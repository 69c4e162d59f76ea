#ifndef OARLOCK_FORMATS_PADDLE_BLOCKS_H_
#define OARLOCK_FORMATS_PADDLE_BLOCKS_H_

#include <string>
#include <vector>

#include "oarlock/formats/paddle/messages.h"
#include "oarlock/framework/program.h"

namespace oarlock::formats {

// The operators of block 0, but for feeds and fetches, with the other blocks
// as their bodies. Throws once for all that is not supported.
std::vector<OpDesc> ReadPaddleBlocks(const wire::Program& saved,
                                     const std::string& source_name);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_PADDLE_BLOCKS_H_

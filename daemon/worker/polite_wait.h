#pragma once

namespace weft::worker {

// Open MPI waits for TCP by calling poll() in a loop with no time-out. That burns a core, and where
// workers outnumber cores it leaves the kernel no time to move their packets. After this call, the
// calling thread's polls sleep until a socket is ready, which adds one wake-up to a latency. It
// does nothing unless TCP is MPI's transport.
void wait_politely();

}  // namespace weft::worker

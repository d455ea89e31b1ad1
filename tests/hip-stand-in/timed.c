// A stand-in with a clock, whose kernels compute nothing and all take the same time.
#define TAKES_REAL_TIME true
#include "clock.h"

// Long enough for the host's clock to see on a busy machine.
static size_t start(Launch launch) { return 5000; }

static void note_timer(void) {}

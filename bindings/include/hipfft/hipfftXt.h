/* The extended calls are declared with the others. */
#include "hipfft.h"

/* The extended calls are declared with the others. */
#include "cufft.h"

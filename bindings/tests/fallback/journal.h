/* What the stand-ins and the test share. The test defines these, and the stand-ins find them there. */
#include <stddef.h>

/* Notes one call. */
void journal(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* What every plan of a stand-in needs. */
extern size_t vendors_work_bytes;
/* The work area that a stand-in was last given. */
extern void *vendors_work;
/* The first input and output that rocFFT's stand-in was last given. */
extern void *vendors_buffers[2];

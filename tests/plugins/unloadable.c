/* A library that the host must refuse from its file alone: loading it aborts the process. */
#include <graft/graft.h>
#include <stdlib.h>

#ifdef MANIFEST
GRAFT_IN_MANIFEST static const char manifest[] = MANIFEST;
#endif

__attribute__((constructor)) static void on_load(void) { abort(); }

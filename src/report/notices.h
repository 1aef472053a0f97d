/* Sentences about promises that a GPU cannot keep. */
#ifndef TRANCHE_REPORT_NOTICES_H
#define TRANCHE_REPORT_NOTICES_H

#include "report/snapshot.h"

#include <stdio.h>

/* Each is a paragraph, after an empty line. Prints nothing while all is well. */
void notices_print(const struct snapshot *snapshot, const struct gpu_row *gpu, FILE *out);

#endif

#include "tenant/diagnosis/journal.h"

#include "driver/driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LOG_BYTES = 25600, /* all that the driver keeps */
    OPENING_BYTES = 160
};

static const char *last_of(const char *text, const char *words)
{
    const char *last = NULL;
    for (const char *at = text; (at = strstr(at, words)); at++)
        last = at;
    return last;
}

/* Each has one separator after it. */
static bool read_numbers(const char *at, uint32_t *numbers, int count)
{
    for (int i = 0; i < count; i++, at += *at != '\0') {
        for (numbers[i] = 0; *at >= '0' && *at <= '9'; at++)
            numbers[i] = (numbers[i] * 10) + (uint32_t)(*at - '0');
        if (!numbers[i])
            return false;
    }
    return true;
}

/* Reads what follows the opening. The driver logs a failed call's complaint and then its result, so
 * a complaint that two such results follow is about an earlier call. */
static bool read_complaint(CUresult result, const char *opening, uint32_t *numbers, int count)
{
    size_t bytes = LOG_BYTES;
    /* Driver 580 writes past the size that it is given when the log does not fit. */
    char *log = driver.cuLogsDumpToMemory ? calloc(2, LOG_BYTES) : NULL;
    bool read = log && driver.cuLogsDumpToMemory(NULL, log, &bytes, 0) == CUDA_SUCCESS;
    char returning[32];
    (void)snprintf(returning, sizeof returning, "Returning %d ", (int)result);
    const char *complaint = read ? last_of(log, opening) : NULL;
    read = complaint && strstr(complaint, returning) == last_of(complaint, returning) &&
           read_numbers(complaint + strlen(opening), numbers, count);
    free(log);
    return read;
}

bool journal_required_block(const uint32_t block[SHAPE_AXES], uint32_t required[SHAPE_AXES])
{
    char opening[OPENING_BYTES];
    (void)snprintf(opening, sizeof opening,
                   "(%u,%u,%u) do not match block dimensions required by kernel with value of (",
                   block[0], block[1], block[2]);
    return read_complaint(CUDA_ERROR_INVALID_VALUE, opening, required, SHAPE_AXES);
}

bool journal_largest_cluster(uint64_t blocks, uint32_t *largest)
{
    char opening[OPENING_BYTES];
    (void)snprintf(opening, sizeof opening,
                   "cluster size of %llu blocks is greater than function's maximum of ",
                   (unsigned long long)blocks);
    return read_complaint(CUDA_ERROR_INVALID_CLUSTER_SIZE, opening, largest, 1);
}

/* GPU code in a file: PTX, a cubin or a fat binary. One in memory has no size, and is trusted. */
#include "driver/image.h"
#include "fuzz.h"

#include <errno.h>
#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    /* The reader passes over paths in /proc, which may be pipes. */
    char path[64];
    (void)snprintf(path, sizeof path, "/%s", fuzz_file(data, bytes)->path);
    char *image = fuzz_text(data, bytes);
    uint64_t variable_bytes = image_variable_bytes(image, bytes, 90);
    free(image);
    errno = EDOM;
    EXPECT(variable_bytes <= UINT64_C(1) << 48);
    EXPECT(variable_bytes == image_file_variable_bytes(path, 90));
    struct targets targets = image_targets((struct image_source){.path = path});
    EXPECT(errno == EDOM && targets.count >= 0 && targets.count <= (int)COUNT_OF(targets.list));
    for (int i = 0; i < targets.count; i++)
        EXPECT(targets_run_on(&targets, targets.list[i].architecture));
    return 0;
}

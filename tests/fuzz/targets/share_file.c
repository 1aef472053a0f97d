/* A share file: what is read is written, and reads back the same. */
#include "config/share.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    const char *path = fuzz_file(data, bytes)->path;
    struct share share;
    struct share again;
    struct share_text written;
    struct error error = {""};
    if (!fuzz_verdict(share_read(&share, path, KEYFILE_ANYONE, &error), &error, path))
        return 0;
    EXPECT(share.name[0]);
    fuzz_expect_limits(&share.limits);
    if (!fuzz_verdict(share_format(&share, &written, &error), &error, "special characters"))
        return 0;
    fuzz_file(written.text, strlen(written.text));
    EXPECT(share_read(&again, path, KEYFILE_ANYONE, &error));
    EXPECT(limits_equal(&share.limits, &again.limits) && strcmp(share.name, again.name) == 0);
    EXPECT(strcmp(share.state_dir, again.state_dir) == 0);
    EXPECT(strcmp(share.gpu.text, again.gpu.text) == 0);
    return 0;
}

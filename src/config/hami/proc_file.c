#include "config/hami/proc_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    STEP_BYTES = 16 << 10
};

static char *read_all(int fd, size_t *bytes)
{
    char *text = NULL;
    for (*bytes = 0;;) {
        char *grown = realloc(text, *bytes + STEP_BYTES + 1);
        ssize_t got = grown ? read(fd, grown + *bytes, STEP_BYTES) : -1;
        if (got < 0) {
            free(grown ? grown : text);
            return NULL;
        }
        text = grown;
        *bytes += (size_t)got;
        text[*bytes] = '\0';
        if (got == 0)
            return text;
    }
}

char *proc_file_read(const char *path, size_t *bytes)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    char *text = read_all(fd, bytes);
    close(fd);
    return text;
}

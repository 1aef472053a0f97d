#include "judge.h"

#include "veto.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

enum {
    NAME_BYTES = 256,
    FRAME_BYTES = 20
};

struct name {
    char text[NAME_BYTES];
    size_t length;
    bool is_the_targets;
};

static struct target target;
static const char *log_path;
static const char *at;
static atomic_long lasts;
static atomic_long to_skip;
static atomic_bool struck;

static long number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : 0;
}

void judge_start(struct target found)
{
    log_path = getenv("FAULT_LOG");
    at = getenv("FAULT_AT");
    lasts = number_in("FAULT_LASTS");
    to_skip = number_in("FAULT_SKIP");
    target = found;
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *data)
{
    struct name *name = data;
    uintptr_t address = _Unwind_GetIP(frame);
    if (address >= target.base && address < target.end && name->length + FRAME_BYTES < NAME_BYTES) {
        name->length += (size_t)snprintf(name->text + name->length, FRAME_BYTES, "%" PRIxPTR ",",
                                         address - target.base);
        name->is_the_targets = true;
    }
    return _URC_NO_REASON;
}

/* The log is opened each time, so that the process's descriptors are numbered as without us. */
static void note(const struct name *name, int error, const char *path)
{
    char line[NAME_BYTES + PATH_MAX + 16];
    int length = snprintf(line, sizeof line, "%s\t%d\t%.*s\n", name->text, error, PATH_MAX,
                          path ? path : "");
    int fd = open(log_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || write(fd, line, (size_t)length) != length)
        abort();
    close(fd);
}

static bool is_chosen(const struct name *name)
{
    if (struck)
        return lasts-- > 0;
    if (strncmp(name->text, at, strlen(at)) != 0 || to_skip-- != 0)
        return false;
    struck = true;
    return true;
}

bool judge_fails(const char *function, int error, const char *path)
{
    size_t length = strlen(function);
    if (!target.end || (at && (strncmp(at, function, length) != 0 || at[length] != '@')))
        return false;

    int saved_errno = errno;
    struct name name = {0};
    name.length = (size_t)snprintf(name.text, sizeof name.text, "%s@", function);
    _Unwind_Backtrace(add_frame, &name);
    bool fails = name.is_the_targets && at && is_chosen(&name);
    if (log_path && (fails || (name.is_the_targets && !at)))
        note(&name, error, path);
    errno = saved_errno;
    return fails;
}

bool simVeto(const char *symbol)
{
    return judge_fails(symbol, 0, NULL);
}

/* What the program and its static libraries call, and glibc 2.17 lacks. */
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved

void *reallocarray(void *array, size_t count, size_t item_bytes)
{
    size_t bytes = 0;
    if (!__builtin_mul_overflow(count, item_bytes, &bytes))
        return realloc(array, bytes);
    errno = ENOMEM;
    return NULL;
}

int memfd_create(const char *name, unsigned flags)
{
    return (int)syscall(SYS_memfd_create, name, flags);
}

ssize_t getrandom(void *buffer, size_t bytes, unsigned flags)
{
    return syscall(SYS_getrandom, buffer, bytes, flags);
}

/* Headers declare these two only from glibc 2.36. */
void arc4random_buf(void *buffer, size_t bytes); // NOLINT(readability-redundant-declaration)
uint32_t arc4random(void);                       // NOLINT(readability-redundant-declaration)

/* As in glibc, there is no way to fail but to abort. */
void arc4random_buf(void *buffer, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t got = getrandom((char *)buffer + done, bytes - done, 0);
        if (got < 0 && errno != EINTR)
            abort();
        done += got > 0 ? (size_t)got : 0;
    }
}

uint32_t arc4random(void)
{
    uint32_t number = 0;
    arc4random_buf(&number, sizeof number);
    return number;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

/* The error convention: a function that can fail returns false (or NULL) and fills a struct error
 * with one sentence for the user, naming the cause and, where there is one, the fix. Only the
 * outermost caller prints it. */
#ifndef TRANCHE_BASE_ERROR_H
#define TRANCHE_BASE_ERROR_H

#include <stdbool.h>

struct error {
    char text[768];
};

/* Sets the text and returns false. %m is the text of errno. */
bool fail(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif

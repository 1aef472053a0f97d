/* A kernel's name, made fit for a line of text. */
#ifndef TRANCHE_BASE_SYMBOL_H
#define TRANCHE_BASE_SYMBOL_H

#include <stdbool.h>

enum {
    SYMBOL_SHOWN_BYTES = 240
};

/* Printable ASCII, with \xNN for other bytes, and "..." where it was cut. */
struct shown_symbol {
    char text[SYMBOL_SHOWN_BYTES + 1];
};

static inline bool symbol_is_mangled(const char *name)
{
    return name[0] == '_' && name[1] == 'Z';
}

/* `demangled` is what a demangler made of the name, or NULL. Without that, a C++ name which is too
 * long to show whole is reduced to its scopes and its own name. */
struct shown_symbol symbol_show(const char *name, const char *demangled);

#endif

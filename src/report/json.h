/* Building the JSON documents that commands print. */
#ifndef TRANCHE_REPORT_JSON_H
#define TRANCHE_REPORT_JSON_H

#include "report/snapshot.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

/* Enough for a year to the microsecond, and few enough that 33.3 prints as 33.3. */
#define REAL_DIGITS 15

static inline json_t *integer(struct figure figure)
{
    return figure.known ? json_integer((json_int_t)min_u64(figure.value, INT64_MAX)) : json_null();
}

static inline json_t *percent(struct figure ppm)
{
    if (ppm.value % PERCENT_PPM == 0)
        return integer((struct figure){ppm.known, ppm.value / PERCENT_PPM});
    return json_real((double)ppm.value * 100 / WHOLE_PPM);
}

/* Takes both references; NULL in either, which means out of memory, gives NULL. */
static inline json_t *append(json_t *array, json_t *element)
{
    if (json_array_append_new(array, element) == 0)
        return array;
    json_decref(array);
    return NULL;
}

struct field {
    const char *key;
    json_t *value;
};

/* Takes the references as append does. */
static inline json_t *object_of(const struct field *fields, size_t count)
{
    json_t *object = json_object();
    bool whole = true;
    for (size_t i = 0; i < count; i++)
        whole &= json_object_set_new(object, fields[i].key, fields[i].value) == 0;
    if (whole)
        return object;
    json_decref(object);
    return NULL;
}

/* As json_dumps, which leaves a key out if its buffer cannot grow just then. */
static inline char *text_of_json(const json_t *root, size_t flags)
{
    size_t bytes = json_dumpb(root, NULL, 0, flags);
    char *text = bytes ? calloc(bytes + 1, 1) : NULL;
    if (text && json_dumpb(root, text, bytes, flags) == bytes)
        return text;
    free(text);
    return NULL;
}

/* Takes the reference as append does. */
static inline bool print_document(json_t *root, FILE *out, struct error *error)
{
    char *text = text_of_json(root, JSON_INDENT(2) | JSON_PRESERVE_ORDER | JSON_ENSURE_ASCII |
                                        JSON_REAL_PRECISION(REAL_DIGITS));
    json_decref(root);
    if (!text)
        return fail(error, "out of memory while writing JSON");
    (void)fprintf(out, "%s\n", text);
    free(text);
    return true;
}

#endif

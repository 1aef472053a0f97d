/* Text in aligned columns. */
#ifndef TRANCHE_REPORT_TABLE_H
#define TRANCHE_REPORT_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

enum {
    TABLE_MOST_COLUMNS = 16
};

/* Set `columns` and `key_columns`, and zero the rest. */
struct table {
    size_t columns;
    size_t key_columns; /* the first ones, which say what a row is about */
    size_t widths[TABLE_MOST_COLUMNS];
    size_t count;
    char **cells;
    bool out_of_memory;
};

/* Copies one row of `columns` cells, which must be safe to show. An empty cell prints as "-". */
void table_add(struct table *table, const char *const *cells);

/* Prints the table and frees it. One that is wider than the terminal, or than 80 columns where
 * there is none, is printed in parts that each repeat the keys. False, with nothing printed, when
 * memory ran out. */
bool table_finish(struct table *table, FILE *out);

/* Frees it unprinted. */
void table_free(struct table *table);

#endif

#include "report/table.h"

#include "report/label.h"

#include <stdlib.h>
#include <string.h>

enum {
    GAP_COLUMNS = 2
};

void table_add(struct table *table, const char *const *cells)
{
    char **grown =
        (char **)realloc((void *)table->cells, (table->count + table->columns) * sizeof *grown);
    if (!grown) {
        table->out_of_memory = true;
        return;
    }
    table->cells = grown;
    for (size_t i = 0; i < table->columns; i++) {
        const char *text = cells[i][0] ? cells[i] : "-";
        char *copy = strdup(text);
        table->cells[table->count++] = copy;
        table->out_of_memory |= !copy;
        size_t width = label_columns(text);
        if (width > table->widths[i])
            table->widths[i] = width;
    }
}

static void print_cell(const struct table *table, size_t index, FILE *out)
{
    const char *text = table->cells[index];
    size_t column = index % table->columns;
    if (column + 1 == table->columns)
        (void)fprintf(out, "%s\n", text);
    else
        (void)fprintf(out, "%s%*s", text,
                      (int)(table->widths[column] - label_columns(text) + GAP_COLUMNS), "");
}

bool table_finish(struct table *table, FILE *out)
{
    for (size_t i = 0; i < table->count; i++) {
        if (!table->out_of_memory)
            print_cell(table, i, out);
        free(table->cells[i]);
    }
    free((void *)table->cells);
    return !table->out_of_memory;
}

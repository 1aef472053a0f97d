#include "report/table.h"

#include "report/label.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

enum {
    GAP_COLUMNS = 2,
    PAGE_COLUMNS = 80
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

static size_t page_width(FILE *out)
{
    struct winsize size = {0};
    return ioctl(fileno(out), TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : PAGE_COLUMNS;
}

/* The end of the part that starts at this column. It has at least that one, however wide. */
static size_t end_of_part(const struct table *table, size_t first, size_t page)
{
    size_t width = table->widths[first];
    for (size_t i = 0; i < table->key_columns; i++)
        width += table->widths[i] + GAP_COLUMNS;
    size_t end = first + 1;
    while (end < table->columns && width + GAP_COLUMNS + table->widths[end] <= page)
        width += GAP_COLUMNS + table->widths[end++];
    return end;
}

static void print_part(const struct table *table, size_t first, size_t end, FILE *out)
{
    for (size_t i = 0; i < table->count; i++) {
        const char *text = table->cells[i];
        size_t column = i % table->columns;
        if (column + 1 == end)
            (void)fprintf(out, "%s\n", text);
        else if (column < table->key_columns || (column >= first && column < end))
            (void)fprintf(out, "%s%*s", text,
                          (int)(table->widths[column] - label_columns(text) + GAP_COLUMNS), "");
    }
}

bool table_finish(struct table *table, FILE *out)
{
    size_t page = page_width(out);
    for (size_t first = table->key_columns; !table->out_of_memory && first < table->columns;) {
        size_t end = end_of_part(table, first, page);
        if (first > table->key_columns)
            (void)fputc('\n', out);
        print_part(table, first, end, out);
        first = end;
    }
    table_free(table);
    return !table->out_of_memory;
}

void table_free(struct table *table)
{
    for (size_t i = 0; i < table->count; i++)
        free(table->cells[i]);
    free((void *)table->cells);
}

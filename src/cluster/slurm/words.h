/* The notation that Slurm's output and its configuration share. */
#ifndef TRANCHE_CLUSTER_SLURM_WORDS_H
#define TRANCHE_CLUSTER_SLURM_WORDS_H

#include "base/error.h"
#include "config/text.h"

#include <stdint.h>

/* Reads to the end, and gives the text for the caller to free. `name` is what errors call it. */
char *words_read(int fd, const char *name, struct error *error);

/* Takes the next part that is not empty. Brackets and parentheses shield separators. */
bool words_next(struct span *rest, const char *separators, struct span *part);

/* Takes the next line, which may be empty. */
bool words_next_line(struct span *rest, struct span *line);

/* The value of the first KEY=VALUE on a line, without quotes; `key` has its '='. `at` is NULL if
 * there is none. */
struct span words_field(struct span line, const char *key);

/* Takes the digits at the start, if they are a number of at most nine. */
bool words_take_number(struct span *text, uint32_t *number);

/* The whole text as a count, in which "2K" is 2048. */
bool words_count(struct span text, uint32_t *count);

/* Gets each name of a list; returning false ends the walk. */
typedef bool (*name_visitor)(const char *name, void *data);

/* Walks a list such as "login,rack[1-2]n[01-04,9]". False if the walk was ended, or if the list
 * is malformed. */
bool words_expand(struct span list, name_visitor visit, void *data);

/* Its time does not depend on how many names the list has. */
bool words_list_has(struct span list, const char *name);

#endif

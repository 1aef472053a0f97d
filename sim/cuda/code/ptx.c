#include "cuda/code/ptx.h"

#include "base/units.h"
#include "cuda/memory/space.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* More than any card has, and little enough for sums not to wrap. */
#define HUGE_BYTES (UINT64_C(1) << 40)
#define FRAME_UNIT_BYTES 8
#define USUAL_REGISTERS 16

/* The token in hand: a word, a string or one other character. At the end its length is 0. */
struct reader {
    const char *at;
    size_t length;
};

struct declaration {
    struct reader name;
    uint64_t bytes, alignment;
    bool managed;
};

static const char *skip_blanks(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\r\n");
        if (at[0] == '/' && at[1] == '/') {
            at += strcspn(at, "\n");
        } else if (at[0] == '/' && at[1] == '*') {
            const char *end = strstr(at + 2, "*/");
            at = end ? end + 2 : at + strlen(at);
        } else {
            return at;
        }
    }
}

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '%';
}

/* An instruction's suffixes stay in its word, so that `ld.local` is no declaration. */
static bool advance(struct reader *reader)
{
    const char *at = skip_blanks(reader->at + reader->length);
    size_t length = *at != '\0';
    if (*at == '"') {
        length += strcspn(at + 1, "\"\n");
        length += at[length] == '"';
    } else if (*at == '.' || is_word_character(*at)) {
        while (is_word_character(at[length]) || (at[length] == '.' && *at != '.'))
            length++;
    }
    *reader = (struct reader){at, length};
    return length > 0;
}

static bool is(const struct reader *reader, const char *word)
{
    return strncmp(reader->at, word, reader->length) == 0 && word[reader->length] == '\0';
}

static char *copy_of(const struct reader *reader)
{
    return memcpy(must_allocate(reader->length + 1), reader->at, reader->length);
}

static uint64_t number_at(const char *at)
{
    return min_u64(strtoull(at, NULL, 0), HUGE_BYTES);
}

static uint64_t product(uint64_t a, uint64_t b)
{
    return b && a > HUGE_BYTES / b ? HUGE_BYTES : a * b;
}

static void read_qualifier(struct reader *reader, struct declaration *declaration)
{
    const char *at = reader->at;
    if (is(reader, ".managed"))
        declaration->managed = true;
    else if (is(reader, ".align") && advance(reader))
        declaration->alignment = number_at(reader->at);
    else if (reader->length > 2 && at[1] == 'v' && isdigit((unsigned char)at[2]))
        declaration->bytes = product(declaration->bytes, number_at(at + 2));
    else if (reader->length > 2 && strchr("bfsu", at[1]) && isdigit((unsigned char)at[2]))
        declaration->bytes = product(declaration->bytes, number_at(at + 2) / 8);
}

/* From the state space to the name and its dimensions, where the reader stops. */
static struct declaration read_declaration(struct reader *reader)
{
    struct declaration declaration = {.bytes = 1};
    while (advance(reader) && !is_word_character(*reader->at))
        read_qualifier(reader, &declaration);
    declaration.name = *reader;
    if (!declaration.alignment)
        declaration.alignment = declaration.bytes ? declaration.bytes : 1;
    for (struct reader ahead = *reader; advance(&ahead) && is(&ahead, "["); *reader = ahead) {
        if (advance(&ahead) && !is(&ahead, "]")) {
            declaration.bytes = product(declaration.bytes, number_at(ahead.at));
            advance(&ahead);
        }
    }
    return declaration;
}

static struct slot place(uint64_t *total_bytes, struct declaration declaration)
{
    struct slot slot = {round_up(*total_bytes, declaration.alignment), declaration.bytes};
    *total_bytes = min_u64(slot.offset + slot.bytes, HUGE_BYTES);
    return slot;
}

/* One to three numbers. */
static void read_sides(struct reader *reader, unsigned sides[3])
{
    sides[0] = sides[1] = sides[2] = 1;
    for (int i = 0; i < 3 && advance(reader); i++) {
        sides[i] = (unsigned)number_at(reader->at);
        struct reader ahead = *reader;
        if (!advance(&ahead) || !is(&ahead, ","))
            return;
        *reader = ahead;
    }
}

static void read_tuning(struct reader *reader, struct entry *entry)
{
    if (is(reader, ".maxnreg") && advance(reader))
        entry->registers = (unsigned)max_u64(number_at(reader->at), USUAL_REGISTERS);
    else if (is(reader, ".maxntid"))
        read_sides(reader, entry->most_block);
    else if (is(reader, ".reqntid"))
        read_sides(reader, entry->block);
    else if (is(reader, ".reqnctapercluster"))
        read_sides(reader, entry->cluster);
    else if (is(reader, ".maxclusterrank") && advance(reader))
        entry->most_cluster_blocks = (unsigned)number_at(reader->at);
    else if (is(reader, ".explicitcluster"))
        entry->needs_cluster = true;
}

/* From the name of an entry or function to the end of its body or prototype. */
static void read_routine(struct reader *reader, struct entry *entry)
{
    for (int depth = 0; advance(reader);) {
        if (is(reader, "{")) {
            depth++;
        } else if (is(reader, "}") ? --depth <= 0 : depth == 0 && is(reader, ";")) {
            break;
        } else if (depth == 0 && is(reader, ".param")) {
            entry->parameters =
                must_grow(entry->parameters, entry->parameter_count, sizeof(struct slot));
            entry->parameters[entry->parameter_count++] =
                place(&entry->parameter_bytes, read_declaration(reader));
        } else if (depth == 0) {
            read_tuning(reader, entry);
        } else if (is(reader, ".local")) {
            place(&entry->needs.local_bytes, read_declaration(reader));
        } else if (is(reader, ".shared")) {
            place(&entry->shared_bytes, read_declaration(reader));
        } else if (is(reader, "malloc")) {
            entry->needs.heap = true;
        }
    }
    entry->needs.local_bytes = round_up(entry->needs.local_bytes, FRAME_UNIT_BYTES);
}

static void add_entry(struct ptx *ptx, struct reader *reader)
{
    advance(reader);
    struct entry entry = {.name = copy_of(reader), .registers = USUAL_REGISTERS};
    read_routine(reader, &entry);
    ptx->entries = must_grow(ptx->entries, ptx->entry_count, sizeof entry);
    ptx->entries[ptx->entry_count++] = entry;
}

static void add_variable(struct ptx *ptx, struct reader *reader)
{
    struct declaration declaration = read_declaration(reader);
    if (declaration.bytes == 0)
        return;
    ptx->variables = must_grow(ptx->variables, ptx->variable_count, sizeof(struct variable));
    ptx->variables[ptx->variable_count++] = (struct variable){
        copy_of(&declaration.name), declaration.managed,
        place(declaration.managed ? &ptx->managed_bytes : &ptx->plain_bytes, declaration)};
}

static bool read_directives(struct ptx *ptx, const char *text)
{
    bool versioned = false;
    struct reader reader = {text, 0};
    for (bool external = false; advance(&reader); external = is(&reader, ".extern")) {
        if (is(&reader, ".version")) {
            versioned = true;
        } else if (is(&reader, ".target") && advance(&reader)) {
            ptx->target = (unsigned)number_at(reader.at + strspn(reader.at, "sm_"));
        } else if (is(&reader, ".entry")) {
            add_entry(ptx, &reader);
        } else if (is(&reader, ".func")) {
            struct entry ignored = {0};
            read_routine(&reader, &ignored);
            free(ignored.parameters);
        } else if (is(&reader, ".global") && !external) {
            add_variable(ptx, &reader);
        }
    }
    ptx->code_bytes = (uint64_t)(reader.at - text);
    return versioned;
}

CUresult ptx_read(const void *text, struct ptx **ptx)
{
    if (!text)
        return CUDA_ERROR_INVALID_VALUE;
    *ptx = must_allocate(sizeof **ptx);
    if (read_directives(*ptx, text))
        return CUDA_SUCCESS;
    ptx_free(*ptx);
    return CUDA_ERROR_INVALID_IMAGE;
}

CUresult ptx_read_file(const char *path, struct ptx **ptx)
{
    if (!path)
        return CUDA_ERROR_INVALID_VALUE;
    FILE *file = fopen(path, "re");
    if (!file)
        return CUDA_ERROR_FILE_NOT_FOUND;
    char *text = NULL;
    bool got = getdelim(&text, &(size_t){0}, '\0', file) > 0;
    fclose(file);
    CUresult result = got ? ptx_read(text, ptx) : CUDA_ERROR_INVALID_IMAGE;
    free(text);
    return result;
}

void ptx_free(struct ptx *ptx)
{
    for (size_t i = 0; i < ptx->entry_count; i++) {
        free(ptx->entries[i].name);
        free(ptx->entries[i].parameters);
    }
    for (size_t i = 0; i < ptx->variable_count; i++)
        free(ptx->variables[i].name);
    free(ptx->entries);
    free(ptx->variables);
    free(ptx);
}

CUresult ptx_find_entry(const struct ptx *ptx, const char *name, size_t *index)
{
    if (!name)
        return CUDA_ERROR_INVALID_VALUE;
    for (*index = 0; *index < ptx->entry_count; ++*index) {
        if (strcmp(ptx->entries[*index].name, name) == 0)
            return CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult ptx_find_variable(const struct ptx *ptx, const char *name,
                           const struct variable **variable)
{
    if (!name)
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < ptx->variable_count; i++) {
        *variable = &ptx->variables[i];
        if (strcmp((*variable)->name, name) == 0)
            return CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}

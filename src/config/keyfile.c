#include "config/keyfile.h"

#include "base/utf8.h"
#include "config/text.h"
#include "config/trust.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool check_encoding(const struct keyfile *file, size_t length, struct error *error)
{
    const char *text = file->text;
    if (strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0)
        return fail(error, "%s:1: the file is UTF-16; save it as UTF-8", file->path);
    unsigned line = 1;
    for (const char *at = text; *at; at++)
        line += *at == '\n';
    return strlen(text) == length ||
           fail(error, "%s:%u: there is a zero byte; save the file as UTF-8 text", file->path,
                line);
}

static bool read_text(struct keyfile *file, int fd, size_t bytes, struct error *error)
{
    size_t length = 0;
    file->text = calloc(bytes + 1, 1);
    if (!file->text)
        return fail(error, "cannot read %s: the host is out of memory", file->path);
    for (ssize_t got = 1; got != 0 && length<bytes; length += got> 0 ? (size_t)got : 0) {
        got = read(fd, file->text + length, bytes - length);
        if (got < 0 && errno != EINTR)
            return fail(error, "cannot read %s: %m", file->path);
    }
    bool marked = strncmp(file->text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0;
    file->next = file->text + (marked ? strlen(BYTE_ORDER_MARK) : 0);
    return check_encoding(file, length, error);
}

static bool read_open(struct keyfile *file, int fd, enum keyfile_trust trust, struct error *error)
{
    struct stat status = {0};
    if (syscall(SYS_fstat, fd, &status) != 0)
        return fail(error, "cannot read %s: %m", file->path);
    if (!S_ISREG(status.st_mode))
        return fail(error, "%s is %s; put a text file there", file->path,
                    S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
    if (status.st_size > KEYFILE_MOST_BYTES)
        return fail(error, "%s is larger than %d MiB, the most that Tranche reads; shorten it",
                    file->path, KEYFILE_MOST_BYTES >> 20);
    return (trust == KEYFILE_ANYONE || trust_check(file->path, fd, &status, error)) &&
           read_text(file, fd, (size_t)status.st_size, error);
}

static bool check_absent(const char *path, struct error *error)
{
    char target = 0;
    if (errno == EACCES)
        return fail(error, "cannot read %s: %m; give it mode 644, and its directory mode 755",
                    path);
    if (errno != ENOENT && errno != ENOTDIR)
        return fail(error, "cannot read %s: %m", path);
    return readlink(path, &target, 1) < 0 ||
           fail(error, "%s is a link that leads nowhere; mend it or remove it", path);
}

bool keyfile_open(struct keyfile *file, const char *path, enum keyfile_trust trust,
                  struct error *error)
{
    *file = (struct keyfile){.path = path};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return check_absent(path, error);
    bool whole = read_open(file, fd, trust, error);
    close(fd);
    if (!whole)
        keyfile_close(file);
    return whole;
}

void keyfile_close(struct keyfile *file)
{
    free(file->text);
    file->text = file->next = NULL;
}

static char *trim(char *text)
{
    struct span kept = span_trim(span_of(text));
    char *start = text + (kept.at - text);
    start[kept.length] = '\0';
    return start;
}

static char *without_comment(char *text)
{
    for (char *at = text; *at; at++) {
        if ((*at == '#' || *at == ';') && (at == text || at[-1] == ' ' || at[-1] == '\t')) {
            *at = '\0';
            break;
        }
    }
    return trim(text);
}

/* Cuts the text at the mark that closes it, after which only a comment may follow. */
static bool close_at(char *text, char mark, struct error *error)
{
    char *end = strchr(text, mark);
    if (!end)
        return fail(error, "the closing %c is missing", mark);
    *end = '\0';
    const char *rest = without_comment(end + 1);
    return !rest[0] || fail(error, "%s follows the closing %c; put it on a line of its own",
                            quote(rest).text, mark);
}

static bool parse_line(char *line, struct keyfile_entry *entry, struct error *error)
{
    if (line[0] == '[') {
        bool closed = close_at(line + 1, ']', error);
        entry->section = trim(line + 1);
        return closed;
    }
    char *equals = strchr(line, '=');
    if (!equals || equals == line)
        return fail(error, "%s is not a setting; write KEY = VALUE, or start a comment with #",
                    quote(line).text);
    *equals = '\0';
    entry->key = trim(line);
    char *value = trim(equals + 1);
    if (value[0] != '"' && value[0] != '\'') {
        entry->value = without_comment(value);
        return true;
    }
    entry->value = value + 1;
    return close_at(value + 1, value[0], error);
}

static char *take_line(struct keyfile *file)
{
    char *line = file->next;
    char *end = line + strcspn(line, "\r\n");
    file->next = end + (end[0] != '\0') + (end[0] == '\r' && end[1] == '\n');
    file->line++;
    *end = '\0';
    return trim(line);
}

bool keyfile_visit(struct keyfile *file, keyfile_visitor visit, void *data, struct error *error)
{
    while (file->next && *file->next) {
        struct keyfile_entry entry = {0};
        char *line = take_line(file);
        if (!line[0] || line[0] == '#' || line[0] == ';')
            continue;
        if (!parse_line(line, &entry, error) || !visit(&entry, data, error))
            return keyfile_blame(file->path, file->line, error);
    }
    return true;
}

bool keyfile_blame(const char *path, unsigned line, struct error *error)
{
    struct error cause = *error;
    return fail(error, "%s:%u: %s", path, line, cause.text);
}

bool keyfile_key_is(const char *key, const char *word)
{
    for (; *key && *word; key++, word++) {
        if (lower_ascii(*key) != *word && !(*key == '_' && *word == '-'))
            return false;
    }
    return !*key && !*word;
}

bool keyfile_note_once(const struct keyfile *file, const char *key, unsigned *line,
                       struct error *error)
{
    if (*line)
        return fail(error, "%s was already given on line %u; keep one", key, *line);
    *line = file->line;
    return true;
}

bool keyfile_parse_state_dir(const char *value, char path[PATH_MAX], struct error *error)
{
    size_t length = strlen(value);
    if (value[0] != '/')
        return fail(error, "state-dir: %s is not an absolute path; give one such as /run/tranche",
                    quote(value).text);
    if (length + NAME_MAX >= PATH_MAX)
        return fail(error, "state-dir: %s is too long for a path", quote(value).text);
    memcpy(path, value, length + 1);
    return true;
}

#include "report/proc.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Fixed in the kernel's interface. */
#define TASK_IS_EXITING 0x4U

#define CUT_MARK "..."

enum {
    FIELDS_BEFORE_FLAGS = 6 /* in /proc/PID/stat, after the command */
};

FILE *proc_open(uint32_t pid, const char *name)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%u/%s", pid, name);
    return fopen(path, "re");
}

/* The command is in brackets, and may hold any byte, brackets and line ends included. */
static bool read_stat(uint32_t pid, struct proc_facts *facts)
{
    char text[512] = "";
    FILE *file = proc_open(pid, "stat");
    if (!file)
        return false;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    (void)fclose(file);
    const char *first = strchr(text, '(');
    const char *last = strrchr(text, ')');
    if (!first || !last || last < first)
        return false;
    facts->command = label_of(first + 1, (size_t)(last - first - 1));
    const char *field = last;
    for (int i = 0; field && i <= FIELDS_BEFORE_FLAGS; i++)
        field = strchr(field + 1, ' ');
    bool ending = field && (strtoul(field, NULL, 10) & TASK_IS_EXITING);
    facts->state = ending ? PROC_ENDING : PROC_ALIVE;
    return true;
}

const char *proc_value_of(const char *line, const char *key)
{
    return strncmp(line, key, strlen(key)) == 0 ? line + strlen(key) : NULL;
}

static bool read_status(uint32_t pid, struct proc_facts *facts)
{
    FILE *file = proc_open(pid, "status");
    if (!file)
        return false;
    char *line = NULL;
    size_t room = 0;
    bool has_uid = false;
    while (getline(&line, &room, file) > 0) {
        const char *group = proc_value_of(line, "Tgid:\t");
        const char *uid = proc_value_of(line, "Uid:\t");
        /* A thread's number has an entry too, but NVML lists only processes. */
        if (group && strtoul(group, NULL, 10) != pid)
            facts->state = PROC_ABSENT;
        if (uid)
            facts->uid = (uint32_t)strtoul(uid, NULL, 10);
        has_uid |= uid != NULL;
        if (proc_value_of(line, "NSpid:\t"))
            facts->own_pid = (int32_t)strtol(strrchr(line, '\t'), NULL, 10);
    }
    free(line);
    (void)fclose(file);
    return has_uid;
}

struct proc_facts proc_facts_of(uint32_t pid)
{
    struct proc_facts facts = {0};
    if (pid == 0 || pid > INT32_MAX || (read_stat(pid, &facts) && read_status(pid, &facts)))
        return facts;
    bool exists = kill((pid_t)pid, 0) == 0 || errno == EPERM;
    return (struct proc_facts){.state = exists ? PROC_HIDDEN : PROC_ABSENT};
}

static bool continues_a_character(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

struct label proc_command_line(uint32_t pid)
{
    char text[PATH_MAX + LABEL_SOURCE_BYTES];
    FILE *file = proc_open(pid, "cmdline");
    if (!file)
        return (struct label){""};
    char *end = text + fread(text, 1, sizeof text - 1, file);
    (void)fclose(file);
    while (end > text && !end[-1])
        end--;
    *end = '\0';
    /* A process that sets its title may have all its words in the first argument. */
    char *slash = memrchr(text, '/', strcspn(text, " "));
    char *line = slash ? slash + 1 : text;
    for (char *at = line; at < end; at++) {
        if (!*at)
            *at = ' ';
    }
    if (end - line > LABEL_SOURCE_BYTES) {
        end = line + LABEL_SOURCE_BYTES - strlen(CUT_MARK);
        while (end > line && continues_a_character(*end))
            end--;
        memcpy(end, CUT_MARK, sizeof CUT_MARK);
    }
    return label_of(line, LABEL_SOURCE_BYTES);
}

enum proc_answer proc_maps_driver(uint32_t pid)
{
    FILE *file = proc_open(pid, "maps");
    if (!file)
        return PROC_CANNOT_TELL;
    char *line = NULL;
    size_t room = 0;
    enum proc_answer answer = PROC_CANNOT_TELL;
    while (answer != PROC_YES && getline(&line, &room, file) > 0)
        answer = strstr(line, "/libcuda.so") || strstr(line, "/dev/nvidia") ? PROC_YES : PROC_NO;
    free(line);
    (void)fclose(file);
    return answer;
}

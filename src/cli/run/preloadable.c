#include "cli/run/preloadable.h"

#include "base/log.h"
#include "cli/program.h"
#include "cli/run/elf.h"
#include "cli/run/launcher.h"
#include "config/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    SCRIPT_LINE_BYTES = 256, /* as much as the kernel reads */
    MOST_STEPS = 8           /* of interpreters and env; the kernel allows fewer scripts */
};

/* One program on the way to the one that does the work. */
struct step {
    char path[PATH_MAX];
    char *const *words; /* its name and arguments */
    char line[SCRIPT_LINE_BYTES];
    char *line_words[(SCRIPT_LINE_BYTES / 2) + 1];
};

/* Why the loader would be in secure mode, where it ignores LD_PRELOAD; NULL if it would not. */
static const char *privilege_of(const char *path)
{
    struct stat file;
    struct statvfs mount;
    if (stat(path, &file) != 0 || (statvfs(path, &mount) == 0 && (mount.f_flag & ST_NOSUID)))
        return NULL;
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "has file capabilities";
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        return NULL;
    if ((file.st_mode & S_ISUID) && file.st_uid != getuid())
        return "is setuid";
    if ((file.st_mode & S_ISGID) && (file.st_mode & S_IXGRP) && file.st_gid != getgid())
        return "is setgid";
    return NULL;
}

/* Run as a program, glibc's loader has no interpreter and still honours LD_PRELOAD. */
static bool is_glibc_loader(const char *path)
{
    return strncmp(basename(path), "ld-linux", strlen("ld-linux")) == 0;
}

static bool refuse(const char *path, const char *cause, const char *fix, struct error *error)
{
    return fail(error, "%s %s, so libtranche.so cannot be preloaded and no limit would hold; %s",
                quote(path).text, cause, fix);
}

static bool check_privilege(const char *path, struct error *error)
{
    const char *privilege = privilege_of(path);
    return !privilege ||
           refuse(path, privilege, "run a plain copy of it, or have it start tranche", error);
}

static bool check_binary(const char *path, const struct elf_file *elf, struct error *error)
{
    static const char native[] = "use a 64-bit build for this machine";
    static const char glibc[] = "use a build that is linked dynamically with glibc, or have it "
                                "start its CUDA programs through tranche";
    if (elf->kind == ELF_32_BIT)
        return refuse(path, "is a 32-bit program, of another architecture", native, error);
    if (elf->kind == ELF_FOREIGN)
        return refuse(path, "is built for another architecture", native, error);
    if (elf->kind == ELF_DAMAGED)
        return refuse(path, "is truncated or damaged", "build or copy it again", error);
    if (!elf->interpreter[0] && !is_glibc_loader(path))
        return refuse(path, "is statically linked", glibc, error);
    if (strstr(basename(elf->interpreter), "musl"))
        return refuse(path, "is linked with musl", glibc, error);
    return check_privilege(path, error);
}

/* Fills `next` with the script's interpreter. The kernel passes the rest of the line as one word;
 * it is split here because only env is read further, and `env -S` splits it too. */
static void read_interpreter(int fd, struct step *next)
{
    if (pread(fd, next->line, sizeof next->line - 1, 0) < 2 || strncmp(next->line, "#!", 2) != 0)
        return;
    next->line[strcspn(next->line, "\n")] = '\0';
    char *rest = NULL;
    size_t count = 0;
    for (char *word = strtok_r(next->line + 2, " \t", &rest); word;
         word = strtok_r(NULL, " \t", &rest))
        next->line_words[count++] = word;
    if (count == 0 || program_why_not_runnable(next->line_words[0]) != 0)
        return;
    (void)snprintf(next->path, sizeof next->path, "%s", next->line_words[0]);
    next->words = next->line_words;
}

static void follow_env(const struct step *step, const char **search, struct step *next)
{
    char *const *words = launcher_follow_env(step->words + 1, search);
    if (words && program_find_in(*search, words[0], next->path) == 0)
        next->words = words;
}

static bool check_unreadable(const char *path, struct error *error)
{
    int error_number = errno;
    if (!check_privilege(path, error))
        return false;
    log_line(LOG_WARN,
             "warning: cannot read %s (%s), so cannot tell whether it takes a preload; if it does "
             "not, 'tranche status' shows 'never attached'",
             quote(path).text, strerror(error_number));
    return true;
}

/* Sets next->words if this program only leads to another. One that is missing is left for exec to
 * report. */
static bool check_step(const struct step *step, const char **search, struct step *next,
                       struct error *error)
{
    if (launcher_warn(basename(step->path)))
        return true;
    int fd = open(step->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return check_unreadable(step->path, error);
    struct elf_file elf;
    if (!elf_inspect(fd, &elf)) {
        bool allowed = check_unreadable(step->path, error);
        close(fd);
        return allowed;
    }
    if (elf.kind == ELF_NONE)
        read_interpreter(fd, next);
    close(fd);
    if (elf.kind == ELF_NONE)
        return true;

    /* A static env is no obstacle: it hands LD_PRELOAD on. */
    if (strcmp(basename(step->path), "env") == 0) {
        follow_env(step, search, next);
        return true;
    }
    return check_binary(step->path, &elf, error);
}

bool preloadable_check(const char *path, char *const *command, struct error *error)
{
    struct step steps[MOST_STEPS + 1] = {{.words = command}};
    const char *search = getenv("PATH");
    (void)snprintf(steps[0].path, sizeof steps[0].path, "%s", path);
    for (size_t i = 0; i < MOST_STEPS && steps[i].words; i++) {
        if (!check_step(&steps[i], &search, &steps[i + 1], error))
            return false;
    }
    return true;
}

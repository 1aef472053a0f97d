#include "cluster/slurm/scontrol.h"

#include "cluster/slurm/words.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PATIENCE_S = 120, /* as long as a backup controller may take to step in */
    EXIT_NOT_STARTED = 127
};

/* The environment is the job's, and may change what scontrol loads and prints. */
static _Noreturn void become_scontrol(const char *program, const char *entity, const char *name)
{
    char *environment[2] = {0};
    for (char **entry = environ; *entry; entry++) {
        if (strncmp(*entry, "SLURM_CONF=", strlen("SLURM_CONF=")) == 0)
            environment[0] = *entry;
    }
    char *words[] = {"scontrol", "--details", "show", strdup(entity), strdup(name), NULL};
    alarm(PATIENCE_S);
    if (!program) {
        execve("/usr/local/bin/scontrol", words, environment);
        execve("/usr/bin/scontrol", words, environment);
    }
    execvpe(program ? program : "scontrol", words, environment);
    dprintf(STDERR_FILENO, "cannot run %s: %m; give its path with --scontrol",
            program ? program : "scontrol");
    _exit(EXIT_NOT_STARTED);
}

char *scontrol_show(const char *program, const char *entity, const char *name, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        fail(error, "cannot run scontrol: %m");
        return NULL;
    }
    (void)signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        become_scontrol(program, entity, name);
    }
    if (child < 0)
        fail(error, "cannot run scontrol: %m");
    close(ends[1]);
    char *text = child > 0 ? words_read(ends[0], "scontrol's answer", error) : NULL;
    close(ends[0]);
    if (child > 0 && !text)
        kill(child, SIGKILL);
    int status = 0;
    bool succeeded = child > 0 && waitpid(child, &status, 0) == child && status == 0;
    if (!text || (succeeded && text[0]))
        return text;
    text[strcspn(text, "\n")] = '\0';
    fail(error, "'scontrol show %s %s' failed: %s", entity, name,
         text[0] ? text : "it gave no answer");
    free(text);
    return NULL;
}

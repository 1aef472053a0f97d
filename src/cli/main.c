#include "base/log.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/completion.h"
#include "cli/concurrent/daemon/keeper.h"
#include "config/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ADDRESS(name) &command_##name,
static const struct command *const commands[] = {COMMANDS(ADDRESS)};

static void print_help(FILE *out)
{
    (void)fputs("Usage: tranche COMMAND [OPTIONS]\n"
                "\n"
                "Share an NVIDIA GPU between unmodified CUDA programs, each held to the memory,\n"
                "GPU time and SMs it was given.\n"
                "\n"
                "Commands:\n",
                out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        (void)fprintf(out, "  %-15s%s\n", commands[i]->name, commands[i]->summary);
    (void)fputs("\n"
                "Options:\n"
                "  -h, --help  show this help; 'tranche COMMAND --help' shows a command's\n"
                "  --version   show the version\n"
                "\n"
                "Examples:\n"
                "  tranche doctor\n"
                "  tranche run --memory 8G --compute 33% -- python train.py\n"
                "  tranche run --gpu 1 --name eval --report -- ./evaluate\n"
                "  tranche set eval --compute 20% --priority low\n"
                "  tranche status --json\n"
                "  tranche record -o job.csv -- tranche run -- python train.py\n",
                out);
}

static const struct command *find_command(const char *word, struct error *error)
{
    const struct command *near = NULL;
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(word, commands[i]->name) == 0)
            return commands[i];
        if (span_resembles(span_of(word), commands[i]->name))
            near = commands[i];
    }
    if (near)
        fail(error, "unknown command %s; did you mean '%s'?", quote(word).text, near->name);
    else if (word[0] == '-')
        fail(error,
             "unknown option %s; a command comes first, as in 'tranche run --memory 8G -- CMD'",
             quote(word).text);
    else
        fail(error, "unknown command %s; 'tranche --help' lists the commands", quote(word).text);
    return NULL;
}

static int help(const char *topic, struct error *error)
{
    if (!topic) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    const struct command *command = find_command(topic, error);
    if (!command)
        return EXIT_OWN_FAILURE;
    command->print_help();
    return EXIT_SUCCESS;
}

static int dispatch(int argc, char **argv, struct error *error)
{
    if (argc < 2 && started_as_task_prolog())
        return command_slurm_prolog.main(argc, argv, error);
    if (argc < 2) {
        print_help(stderr);
        return EXIT_OWN_FAILURE;
    }
    const char *word = argv[1];
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0)
        return help(argv[2], error);
    if (strcmp(word, "--version") == 0) {
        puts("tranche " TRANCHE_VERSION);
        return EXIT_SUCCESS;
    }
    if (strcmp(word, KEEPER_WORD) == 0)
        return keeper_main(argc - 1, argv + 1, error);
    if (strcmp(word, COMPLETION_WORD) == 0)
        return completion_list_tenants(error);
    const struct command *command = find_command(word, error);
    return command ? command->main(argc - 1, argv + 1, error) : EXIT_OWN_FAILURE;
}

/* Otherwise the next file opened, perhaps the driver's, would get our output. The stand-ins refuse
 * writes, and a command that we exec finds the streams closed again. */
static void occupy_closed_streams(void)
{
    int fd;
    do {
        fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    } while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

int command_finish(int code, struct error *error)
{
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fail(error, "cannot write to standard output: %m");
        code = EXIT_OWN_FAILURE;
    }
    if (error->text[0])
        log_line(LOG_ERROR, "%s", error->text);
    return code;
}

int main(int argc, char **argv)
{
    occupy_closed_streams();
    struct error error = {""};
    return command_finish(dispatch(argc, argv, &error), &error);
}

#include "base/units.h"
#include "machine/machine.h"
#include "machine/mps_pipe.h"
#include "mps/journal.h"
#include "mps/service.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_CLIENTS = 48,
    MOST_NUMBERS = 2
};

struct request {
    long numbers[MOST_NUMBERS];
    pid_t asker;
    bool quitting;
    FILE *answer;
};

static CUresult admit(const struct request *request)
{
    long slot = request->numbers[0];
    if (request->quitting || slot < 1 || slot >= SLOT_COUNT || !server_start())
        return MPS_CONNECTION_FAILED;
    clients_bury();
    if (clients_any_harmed(server.slot))
        return MPS_SERVER_NOT_READY;
    if (clients_count(server.slot) >= MOST_CLIENTS)
        return MPS_MAX_CLIENTS_REACHED;
    /* A process of another simulated machine, or a dead one, must not make a stranger a client. */
    if (machine->pids[slot] != request->numbers[1])
        return MPS_CONNECTION_FAILED;
    clients_admit(server.slot, (int)slot);
    journal("NEW CLIENT %d from user %u", request->asker, geteuid());
    return CUDA_SUCCESS;
}

static void join(const struct request *request)
{
    (void)fprintf(request->answer, "%d %ld", admit(request), mps_thread_ppm());
}

static void start_server(const struct request *request)
{
    if (!request->quitting && request->numbers[0] == geteuid())
        server_start();
}

static void list_servers(const struct request *request)
{
    if (server.pid)
        (void)fprintf(request->answer, "%d\n", server.pid);
}

static bool names_server(const struct request *request)
{
    if (server.pid && request->numbers[0] == server.pid)
        return true;
    (void)fprintf(request->answer, "Server %ld not found\n", request->numbers[0]);
    return false;
}

static void tell_status(const struct request *request)
{
    if (!names_server(request))
        return;
    clients_bury();
    (void)fputs(clients_any_harmed(server.slot) ? "FAULT\n" : "ACTIVE\n", request->answer);
}

static void list_clients(const struct request *request)
{
    if (!names_server(request))
        return;
    for (int slot = 1; slot < SLOT_COUNT; slot++) {
        if (clients_has(server.slot, slot))
            (void)fprintf(request->answer, "%d\n", machine->pids[slot]);
    }
}

static void print_context(FILE *answer, int slot, int card)
{
    char uuid[UUID_TEXT_BYTES];
    char path[32];
    char command[64] = "";
    card_uuid_text(card, uuid);
    (void)snprintf(path, sizeof path, "/proc/%d/cmdline", machine->pids[slot]);
    FILE *file = fopen(path, "re");
    if (file) {
        command[fread(command, 1, sizeof command - 1, file)] = '\0';
        (void)fclose(file);
    }
    (void)fprintf(answer, "%-9d %-9d %-14d %-25.22s %-14llu %s\n", machine->pids[slot], slot,
                  server.pid, uuid, (unsigned long long)machine->pid_namespaces[slot], command);
}

static void list_contexts(const struct request *request)
{
    (void)fputs(
        "PID       ID        SERVER         DEVICE                    NAMESPACE      COMMAND\n",
        request->answer);
    for (int slot = 1; slot < SLOT_COUNT; slot++) {
        for (int card = 0; card < settings.card_count && clients_has(server.slot, slot); card++) {
            if (machine->cards[card].contexts[slot])
                print_context(request->answer, slot, card);
        }
    }
}

static void terminate_client(const struct request *request)
{
    if (!names_server(request))
        return;
    for (int slot = 1; slot < SLOT_COUNT; slot++) {
        if (machine->pids[slot] == request->numbers[1] && clients_has(server.slot, slot)) {
            clients_end(slot, MPS_CLIENT_TERMINATED);
            (void)fputs("0\n", request->answer);
            return;
        }
    }
    (void)fprintf(request->answer, "Invalid process %ld!\n1\n", request->numbers[1]);
}

static const struct command {
    const char *words;
    int number_count;
    void (*run)(const struct request *request);
} COMMANDS[] = {
    {MPS_JOIN, 2, join},
    {"start_server -uid", 1, start_server},
    {"get_server_list", 0, list_servers},
    {"get_server_status", 1, tell_status},
    {"get_client_list", 1, list_clients},
    {"ps", 0, list_contexts},
    {"terminate_client", 2, terminate_client},
};

static bool parse(const struct command *command, char *line, long numbers[MOST_NUMBERS])
{
    if (strncmp(line, command->words, strlen(command->words)) != 0)
        return false;
    char *rest = line + strlen(command->words);
    for (int i = 0; i < command->number_count; i++) {
        const char *start = rest;
        numbers[i] = strtol(start, &rest, 10);
        if (rest == start)
            return false;
    }
    return rest[strspn(rest, " ")] == '\0';
}

void command_run(char *line, pid_t asker, bool quitting, FILE *answer)
{
    struct request request = {.asker = asker, .quitting = quitting, .answer = answer};
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) {
        if (parse(&COMMANDS[i], line, request.numbers)) {
            COMMANDS[i].run(&request);
            return;
        }
    }
    (void)fprintf(answer, "Unknown command \"%.*s\"\n", (int)strcspn(line, " "), line);
}

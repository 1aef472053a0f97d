#include "scratch.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_PLAYERS = 16
};

char scratch_directory[PATH_MAX];

static struct player players[MOST_PLAYERS];
static size_t player_count;

int scratch_make(void **state)
{
    (void)state;
    const char *parent = getenv("TMPDIR");
    snprintf(scratch_directory, sizeof scratch_directory, "%s/tranche-test-XXXXXX",
             parent ? parent : "/tmp");
    return mkdtemp(scratch_directory) ? 0 : -1;
}

static size_t each_file(bool remove)
{
    size_t count = 0;
    DIR *listing = opendir(scratch_directory);
    for (const struct dirent *entry = NULL; listing && (entry = readdir(listing));) {
        count += entry->d_name[0] != '.';
        if (remove)
            unlinkat(dirfd(listing), entry->d_name, 0);
    }
    if (listing)
        closedir(listing);
    return count;
}

int scratch_remove(void **state)
{
    (void)state;
    while (player_count > 0) {
        struct presence *presence = &players[--player_count].presence;
        presence_abandon(presence);
        ledger_close(&presence->ledger);
    }
    each_file(true);
    return rmdir(scratch_directory);
}

size_t scratch_file_count(void)
{
    return each_file(false);
}

struct player *scratch_join(struct limits limits, unsigned char gpu)
{
    assert_true(player_count < MOST_PLAYERS);
    struct player *player = &players[player_count++];
    struct tenant_spec spec = {.name = "team", .limits = limits};
    struct gpu_uuid uuid = {.bytes[15] = gpu};
    struct error error;
    if (!ledger_open(&player->presence.ledger, scratch_directory, &spec, LEDGER_JOIN_OR_CREATE,
                     NULL, &error) ||
        !presence_enter(&player->presence, &error) ||
        !account_open(&player->account, &player->presence, &uuid, CARD_BYTES, &error))
        fail_msg("%s", error.text);
    return player;
}

pid_t scratch_start_child(void (*prepare)(void))
{
    int ends[2];
    char byte = 0;
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        /* A failed assertion would otherwise carry on with the next test, in the child. */
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL);
        prepare();
        if (write(ends[1], &byte, 1) == 1)
            pause();
        _exit(1);
    }
    close(ends[1]);
    assert_int_equal(read(ends[0], &byte, 1), 1);
    close(ends[0]);
    return child;
}

void scratch_kill_child(pid_t child)
{
    int status = 0;
    assert_int_equal(kill(child, SIGKILL), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(WTERMSIG(status), SIGKILL);
}

const struct tenant_view *scratch_view(const struct ledger *ledger)
{
    static struct tenant_view view;
    struct error error;
    if (!ledger_view(ledger, &view, &error))
        fail_msg("%s", error.text);
    return &view;
}

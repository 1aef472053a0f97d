/* Sharing the search for removed records. Locks belong to open files, so threads play processes. */
#include "base/clock.h"
#include "ledger/clearance.h"
#include "scratch.h"

#include <dirent.h>
#include <glob.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CROWD = 64
};

static atomic_int searches;
static bool finds_none, content;
static pthread_t first;
static sem_t first_began, first_may_end;

static bool search(void *unused)
{
    (void)unused;
    searches++;
    return finds_none;
}

static bool search_slowly(void *unused)
{
    (void)unused;
    sem_post(&first_began);
    sem_wait(&first_may_end);
    return true;
}

static bool is_content(void *unused)
{
    (void)unused;
    return content;
}

static void *seek(void *slowly)
{
    clearance_seek(scratch_directory,
                   &(struct seeker){slowly ? search_slowly : search, is_content, NULL});
    return NULL;
}

static void begin_first_search(void)
{
    searches = 0;
    finds_none = true;
    content = false;
    sem_init(&first_began, 0, 0);
    sem_init(&first_may_end, 0, 0);
    assert_int_equal(pthread_create(&first, NULL, seek, &first_began), 0);
    sem_wait(&first_began);
}

static void end_first_search(void)
{
    sem_post(&first_may_end);
    pthread_join(first, NULL);
}

static size_t open_files(void)
{
    size_t count = 0;
    DIR *listing = opendir("/proc/self/fd");
    assert_non_null(listing);
    while (readdir(listing))
        count++;
    closedir(listing);
    return count;
}

/* Returns how many searches they made. The first ends once all have come, or one has taken over. */
static int arrive_during_a_search(size_t count, bool clear)
{
    pthread_t threads[CROWD];
    begin_first_search();
    finds_none = clear;
    size_t before = open_files();
    for (size_t i = 0; i < count; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, seek, NULL), 0);
    while (open_files() < before + count && !searches)
        clock_sleep_ns(MILLISECOND_NS);
    end_first_search();
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(scratch_file_count(), 0);
    return searches;
}

static void a_crowd_shares_its_searches(void **state)
{
    (void)state;
    assert_in_range(arrive_during_a_search(CROWD, true), 1, CROWD - 1);
}

static void a_search_that_began_earlier_clears_nobody(void **state)
{
    (void)state;
    assert_int_equal(arrive_during_a_search(1, true), 1);
}

static void each_searches_once_a_record_has_been_removed(void **state)
{
    (void)state;
    assert_int_equal(arrive_during_a_search(CROWD, false), CROWD);
}

static void a_stopped_searcher_is_not_waited_for(void **state)
{
    (void)state;
    begin_first_search();
    seek(NULL);
    assert_int_equal(searches, 1);
    end_first_search();
    assert_int_equal(scratch_file_count(), 0);
}

static void one_whose_record_was_made_meanwhile_leaves(void **state)
{
    (void)state;
    begin_first_search();
    content = true;
    seek(NULL);
    assert_int_equal(searches, 0);
    end_first_search();
}

static void a_file_that_others_can_write_is_not_used(void **state)
{
    (void)state;
    char pattern[PATH_MAX];
    glob_t found;
    struct stat status;
    begin_first_search();
    (void)snprintf(pattern, sizeof pattern, "%s/*", scratch_directory);
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    assert_int_equal(chmod(found.gl_pathv[0], 0666), 0);
    seek(NULL);
    assert_int_equal(searches, 1);
    assert_int_equal(stat(found.gl_pathv[0], &status), 0);
    assert_int_equal(status.st_size, 0);
    end_first_search();
    globfree(&found);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_crowd_shares_its_searches),
        SCRATCH_TEST(a_search_that_began_earlier_clears_nobody),
        SCRATCH_TEST(each_searches_once_a_record_has_been_removed),
        SCRATCH_TEST(a_stopped_searcher_is_not_waited_for),
        SCRATCH_TEST(one_whose_record_was_made_meanwhile_leaves),
        SCRATCH_TEST(a_file_that_others_can_write_is_not_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

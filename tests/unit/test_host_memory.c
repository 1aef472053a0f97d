/* The check of host memory, against a /proc and cgroups made of plain files. */
#include "cli/control/evict/host_memory.h"
#include "property.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define GIB (1024 * MIB_BYTES)

static char root[PATH_MAX / 2];
static struct error error;

__attribute__((format(printf, 2, 3))) static void put(const char *name, const char *format, ...)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fclose(file);
}

static int make_root(void **state)
{
    (void)state;
    const char *folder = getenv("TMPDIR");
    snprintf(root, sizeof root, "%s/tranche-host-XXXXXX", folder ? folder : "/tmp");
    assert_non_null(mkdtemp(root));
    put("meminfo", "MemTotal: 99999999 kB\nMemFree: 1 kB\nMemAvailable:   16777216 kB\n");
    return 0;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int remove_root(void **state)
{
    (void)state;
    return nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static bool fits(uint64_t first_bytes, uint64_t second_bytes)
{
    const struct host_need needs[] = {{1, first_bytes}, {2, second_bytes}};
    return host_memory_check(root, needs, COUNT_OF(needs), &error);
}

static void the_host_must_hold_all_with_some_to_spare(void **state)
{
    (void)state;
    assert_true(fits(8 * GIB, (8 * GIB) - HOST_SPARE_BYTES));
    assert_false(fits(8 * GIB, (8 * GIB) - HOST_SPARE_BYTES + 1));
    assert_non_null(strstr(error.text, "16 GiB is available"));
}

static void each_cgroup_holds_the_sum_of_what_is_below_it(void **state)
{
    (void)state;
    put("self/mountinfo",
        "1 0 0:1 / / rw - ext4 /dev/a rw\n2 1 0:2 / %s/v2 rw x:1 - cgroup2 none rw\n", root);
    put("1/cgroup", "0::/job/a\n");
    put("2/cgroup", "0::/job/ab\n");
    put("v2/job/a/memory.max", "%llu\n", 2ULL * GIB);
    put("v2/job/ab/memory.max", "max\n");
    put("v2/job/memory.max", "%llu\n", 8ULL * GIB);
    put("v2/job/memory.current", "%llu\n", 5ULL * GIB);
    put("v2/job/memory.stat", "anon 1\ninactive_file %llu\nactive_file %llu\n", 1ULL * GIB,
        1ULL * GIB);

    assert_true(fits(GIB, (4 * GIB) - HOST_SPARE_BYTES));
    assert_false(fits(GIB, 4 * GIB));
    assert_non_null(strstr(error.text, "has 5 GiB left of 8 GiB"));
    assert_non_null(strstr(error.text, "/v2/job/memory.max"));
    assert_false(fits(2 * GIB, 0));
    assert_non_null(strstr(error.text, "/v2/job/a/memory.max"));
}

static void the_first_version_is_found_in_a_container_that_mounts_only_its_part(void **state)
{
    (void)state;
    put("self/mountinfo",
        "2 1 0:2 /box %s/cpu rw - cgroup cgroup rw,cpu\n"
        "3 1 0:3 / %s/v2 rw - cgroup2 none rw\n"
        "4 1 0:4 /box %s/v1 rw - cgroup cgroup rw,blkio,memory\n",
        root, root, root);
    put("1/cgroup", "5:cpu:/box\n4:blkio,memory:/box\n0::/\n");
    put("2/cgroup", "4:blkio,memory:/boxer\n");
    put("v1/memory.limit_in_bytes", "%llu\n", 4ULL * GIB);
    put("v1/memory.usage_in_bytes", "%llu\n", 3ULL * GIB);
    put("v1/memory.stat", "inactive_file 1\ntotal_inactive_file %llu\n", 1ULL * GIB);

    assert_true(fits((2 * GIB) - HOST_SPARE_BYTES, 8 * GIB));
    assert_false(fits(2 * GIB, 0));
    assert_non_null(strstr(error.text, "/v1/memory.limit_in_bytes"));
}

#define ROOTED(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ROOTED(the_host_must_hold_all_with_some_to_spare),
        ROOTED(each_cgroup_holds_the_sum_of_what_is_below_it),
        ROOTED(the_first_version_is_found_in_a_container_that_mounts_only_its_part),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

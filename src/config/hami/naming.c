#include "config/hami/naming.h"

#include "base/hash.h"
#include "config/hami/proc_file.h"

#include "config/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

/* The device plugins mount the node's .../containers/PODUID_CONTAINER around the cache. */
#define CONTAINERS_FOLDER "/containers/"

enum {
    HASH_DIGITS = 12,
    LONGEST_CONTAINER = 20,
    KEPT_TAIL = 6 /* the replicas of a deployment differ only at the end of their names */
};

/* A line of /proc/self/mountinfo. */
struct mount {
    struct span device;
    struct span root; /* the folder of that device that is mounted */
    struct span point;
};

static struct span take_field(const char **at)
{
    struct span field = {*at, strcspn(*at, " \n")};
    *at += field.length + ((*at)[field.length] == ' ');
    return field;
}

static bool lies_under(const char *path, struct span folder)
{
    return folder.length > 0 && strncmp(path, folder.at, folder.length) == 0 &&
           (folder.length == 1 || path[folder.length] == '/' || !path[folder.length]);
}

/* Later lines cover earlier ones. */
static struct mount mount_around(const char *table, const char *path)
{
    struct mount found = {span_of(""), span_of(""), span_of("")};
    for (const char *at = table; at && *at; at += *at != '\0') {
        struct mount mount;
        take_field(&at);
        take_field(&at);
        mount.device = take_field(&at);
        mount.root = take_field(&at);
        mount.point = take_field(&at);
        if (mount.point.length >= found.point.length && lies_under(path, mount.point))
            found = mount;
        at += strcspn(at, "\n");
    }
    return found;
}

static struct span container_in(struct span root)
{
    size_t start = root.length;
    while (start > 0 && root.at[start - 1] != '/')
        start--;
    struct span folder = {root.at, start};
    const char *gap = memchr(root.at + start, '_', root.length - start);
    if (!gap || !span_take_suffix(&folder, CONTAINERS_FOLDER))
        return span_of("");
    return (struct span){gap + 1, (size_t)(root.at + root.length - gap - 1)};
}

static uint64_t hash_span(uint64_t seed, struct span span)
{
    return hash_text(seed, span.at, span.length);
}

static bool is_plain(char c)
{
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '.';
}

/* Writes the word and a '_', unless it is empty. A long one loses its middle. */
static char *put_word(char *to, struct span word, size_t most_bytes)
{
    size_t length = min_u64(word.length, most_bytes);
    for (size_t i = 0; i < length; i++) {
        *to = word.at[i + KEPT_TAIL < length ? i : word.length - length + i];
        if (!is_plain(*to))
            *to = '-';
        to++;
    }
    if (length > 0)
        *to++ = '_';
    return to;
}

static void compose(char name[TENANT_NAME_BYTES], struct span container, uint64_t hash)
{
    struct utsname host = {0};
    syscall(SYS_uname, &host);
    size_t room = TENANT_NAME_BYTES - HASH_DIGITS - sizeof "__";
    memset(name, 0, TENANT_NAME_BYTES);
    char *end =
        put_word(name, span_of(host.nodename), room - min_u64(container.length, LONGEST_CONTAINER));
    end = put_word(end, container, LONGEST_CONTAINER);
    (void)snprintf(end, HASH_DIGITS + 1, "%0*llx", HASH_DIGITS,
                   (unsigned long long)(hash >> (64 - (4 * HASH_DIGITS))));
}

/* The same path may be another file in each container, so the mount that holds it counts too. */
static void name_by_cache(const char *path, char name[TENANT_NAME_BYTES])
{
    size_t bytes = 0;
    char *table = proc_file_read("/proc/self/mountinfo", &bytes);
    struct mount mount = mount_around(table, path);
    compose(name, container_in(mount.root),
            hash_span(hash_span(hash_span(0, span_of(path)), mount.device), mount.root));
    free(table);
}

/* Each container has a mount namespace of its own, which `kubectl exec` enters. */
static void name_by_namespace(char name[TENANT_NAME_BYTES])
{
    char link[64] = "";
    ssize_t length = readlink("/proc/self/ns/mnt", link, sizeof link - 1);
    compose(name, span_of(""), hash_text(0, link, (size_t)max_i64(length, 0)));
}

bool naming_of_container(const struct settings *settings, char name[TENANT_NAME_BYTES])
{
    const char *cache = settings->of[SETTING_CACHE].text;
    const char *pod = settings->of[SETTING_POD_UID].text;
    const char *container = settings->of[SETTING_CONTAINER_NAME].text;
    if (cache)
        name_by_cache(cache, name);
    else if (pod && container)
        compose(name, span_of(container),
                hash_span(hash_span(0, span_of(pod)), span_of(container)));
    else
        name_by_namespace(name);
    return cache || (pod && container);
}

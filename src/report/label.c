#include "report/label.h"

#include "base/log.h"
#include "base/units.h"

#include <locale.h>
#include <pthread.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

enum {
    KNOWN_USERS = 64
};

static locale_t utf8;

static void find_utf8(void)
{
    static const char *const names[] = {"C.UTF-8", "en_US.UTF-8"};
    for (size_t i = 0; !utf8 && i < COUNT_OF(names); i++)
        utf8 = newlocale(LC_CTYPE_MASK, names[i], (locale_t)0);
}

/* Names are UTF-8 whatever the user's locale. On a host with no such locale, all but ASCII is
 * escaped. Returns the locale to go back to. */
static locale_t enter_utf8(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_utf8);
    return uselocale(utf8);
}

/* The bytes in the first character; 0 when it is not valid. */
static size_t decode(const char *text, size_t length, wchar_t *character)
{
    *character = (unsigned char)*text;
    if (*character < 0x80)
        return 1;
    mbstate_t state = {0};
    size_t bytes = mbrtowc(character, text, length, &state);
    return bytes <= length && bytes > 1 && *character <= 0x10ffff ? bytes : 0;
}

void label_escape(char *out, const char *text, size_t most_bytes)
{
    const char *end = text + strnlen(text, most_bytes);
    locale_t before = enter_utf8();
    while (text < end) {
        wchar_t character;
        size_t bytes = decode(text, (size_t)(end - text), &character);
        if (bytes && !log_unsafe_bytes(text)) {
            out = mempcpy(out, text, bytes);
            text += bytes;
        } else {
            out += snprintf(out, sizeof "\\xff", "\\x%02x", (unsigned char)*text++);
        }
    }
    *out = '\0';
    uselocale(before);
}

struct label label_of(const char *text, size_t most_bytes)
{
    struct label label = {""};
    label_escape(label.text, text, min_u64(most_bytes, LABEL_SOURCE_BYTES));
    return label;
}

/* Answers are kept, because the database may be across a network and a monitor asks all the time.
 */
struct label label_of_user_name(uint32_t uid)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* also guards getpwuid's result */
    static struct {
        uint32_t uid;
        struct label name;
    } users[KNOWN_USERS];
    static size_t asked;

    pthread_mutex_lock(&lock);
    size_t count = min_u64(asked, KNOWN_USERS);
    size_t i = 0;
    while (i < count && users[i].uid != uid)
        i++;
    if (i == count) {
        const struct passwd *user = getpwuid(uid);
        i = asked++ % KNOWN_USERS;
        users[i].uid = uid;
        users[i].name = label_of(user ? user->pw_name : "", LABEL_SOURCE_BYTES);
    }
    struct label name = users[i].name;
    pthread_mutex_unlock(&lock);
    return name;
}

struct label label_of_user(uint32_t uid)
{
    struct label label = label_of_user_name(uid);
    if (!label.text[0])
        (void)snprintf(label.text, sizeof label.text, "%u", uid);
    return label;
}

size_t label_columns(const char *text)
{
    size_t columns = 0;
    locale_t before = enter_utf8();
    while (*text) {
        wchar_t character;
        size_t bytes = decode(text, strlen(text), &character);
        int width = bytes ? wcwidth(character) : 1;
        columns += width < 0 ? 1 : (size_t)width;
        text += bytes ? bytes : 1;
    }
    uselocale(before);
    return columns;
}

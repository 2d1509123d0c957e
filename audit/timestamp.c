#include "audit/timestamp.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/param.h>
#include <time.h>

#define LAST_MS 253402300799999 /* in the year 9999 */

bool timestamp_is_well_formed(struct slice text)
{
    static const char shape[] = "0000-00-00T00:00:00.000Z";

    for (size_t i = 0; i < TIMESTAMP_LENGTH; i++) {
        if (text.length != TIMESTAMP_LENGTH ||
            (shape[i] == '0' ? !isdigit((unsigned char)text.data[i]) : text.data[i] != shape[i]))
            return false;
    }
    return true;
}

struct timestamp timestamp_of(struct slice text)
{
    struct timestamp timestamp = {""};

    memcpy(timestamp.text, text.data, TIMESTAMP_LENGTH);
    return timestamp;
}

int64_t timestamp_to_ms(const struct timestamp *timestamp)
{
    struct tm utc = {0};
    const char *fraction = strptime(timestamp->text, "%Y-%m-%dT%H:%M:%S.", &utc);

    return fraction ? 1000 * (int64_t)timegm(&utc) + strtol(fraction, NULL, 10) : 0;
}

struct timestamp timestamp_from_ms(int64_t ms)
{
    struct timestamp timestamp;
    struct tm utc;

    ms = MAX(0, MIN(ms, LAST_MS));
    size_t length =
        strftime(timestamp.text, sizeof timestamp.text, "%FT%T", gmtime_r(&(time_t){ms / 1000}, &utc));
    snprintf(timestamp.text + length, sizeof timestamp.text - length, ".%03uZ",
             (unsigned)((uint64_t)ms % 1000));
    return timestamp;
}

/* As 1h30m. */
static bool parse_age(struct slice text, int64_t *ms)
{
    static const char units[] = "smhdw";
    static const int64_t seconds[] = {1, 60, 3600, 86400, 604800};

    for (*ms = 0; text.length > 0;) {
        size_t digits = slice_span(text, "0123456789");
        const char *unit = digits < text.length ? memchr(units, text.data[digits], COUNT_OF(seconds)) : NULL;
        uint64_t count;
        if (!unit || !slice_to_number(slice_first(text, digits), 9999999, &count))
            return false;
        *ms += 1000 * (int64_t)count * seconds[unit - units];
        text = slice_after(text, digits + 1);
    }
    return true;
}

static bool parse_date(const char *text, int64_t *ms)
{
    struct tm given = {0};
    const char *rest = strspn(text, "0123456789") == 4 ? strptime(text, "%Y-%m-%d", &given) : NULL;

    *ms = 0;
    if (rest && (*rest == 'T' || *rest == ' '))
        rest = strptime(rest + 1, "%H:%M", &given);
    if (rest && *rest == ':')
        rest = strptime(rest, ":%S", &given);
    if (rest && *rest == '.') {
        for (int64_t weight = 100; isdigit((unsigned char)*++rest); weight /= 10)
            *ms += weight * (*rest - '0');
    }
    if (rest && *rest)
        rest = strptime(rest, "%z", &given);

    long offset = given.tm_gmtoff;
    int day = given.tm_mday;
    *ms += 1000 * ((int64_t)timegm(&given) - offset);
    return rest && !*rest && given.tm_mday == day;
}

bool timestamp_parse(struct slice text, int64_t now_ms, struct timestamp *timestamp)
{
    char plain[48];
    int64_t ms;

    text = slice_trim(text);
    if (text.length == 0 || (size_t)snprintf(plain, sizeof plain, "%.*s", SLICE_ARGS(text)) >= sizeof plain)
        return false;
    if (parse_age(text, &ms))
        ms = now_ms - ms;
    else if (!parse_date(plain, &ms))
        return false;
    *timestamp = timestamp_from_ms(ms);
    return true;
}

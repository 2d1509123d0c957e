#include "policy/request_pattern.h"

#include <stdio.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define GIT_PUSH "git-receive-pack"

static struct slice all_of(const struct path_segments *segments)
{
    return (struct slice){segments->bytes, segments->length};
}

static struct slice path_of(const struct request_pattern *pattern)
{
    return slice_tail(slice_of(pattern->text), ' ');
}

/* NULL if there is none. */
static const char *find_fault_in_path(struct slice path)
{
    struct path_segments segments;

    if (slice_has(path, '?'))
        return "the query is not matched: leave it out";
    if (!slice_starts_with(path, "/"))
        return "write the path alone, from its first slash, or /** for every path";
    for (struct slice rest = path; rest.length > 0;) {
        struct slice segment = slice_cut(&rest, '/');

        if (slice_has(segment, '*') && !slice_equals(segment, "*") && !slice_equals(segment, "**"))
            return "a wildcard is a whole segment: * for one, and ** for any number";
        if (slice_has(segment, '{') || slice_starts_with(segment, ":"))
            return "write * in the place of a parameter, or percent-encode the character";
    }
    for (size_t i = 0; i < path.length; i++) {
        if (slice_equals_nocase(slice_first(slice_after(path, i), 3), "%2a") ||
            slice_equals_nocase(slice_first(slice_after(path, i), 5), "%252a"))
            return "an escaped * cannot be matched: write * for that segment";
    }
    for (unsigned reading = 0; reading < READING_COUNT; reading++) {
        struct refusal refusal = request_path_read(path, reading, &segments);

        if (refusal.reason)
            return refusal.detail;
    }
    return NULL;
}

static const char *find_fault(struct slice method, struct slice path)
{
    bool is_method = method.length <= REQUEST_METHOD_MAX && slice_span(method, LETTERS "-_") == method.length;

    if (path.length == 0 || slice_has(path, ' ') || !(is_method || slice_equals(method, "*")))
        return "write read, write, or one method and a path, like \"POST /repos/*/issues\" or \"* /api/**\"";
    if (slice_equals_nocase(method, "read") || slice_equals_nocase(method, "write"))
        return "read and write take no path: name a method, or * for all";
    if (method.length + 1 + path.length > REQUEST_PATTERN_MAX)
        return "it is longer than 255 bytes";
    return find_fault_in_path(path);
}

bool request_pattern_parse(struct slice text, struct request_pattern *pattern, struct problems *problems,
                           struct place place)
{
    struct slice method = slice_first(text, slice_span_until(text, " \t"));
    struct slice path = slice_trim(slice_after(text, method.length));

    if (slice_equals_nocase(text, "read") || slice_equals_nocase(text, "write")) {
        snprintf(pattern->text, sizeof pattern->text, "%s",
                 slice_equals_nocase(text, "read") ? "read" : "write");
        return true;
    }
    if (problems_add_no_break_space(text, problems, place))
        return false;

    const char *fault = find_fault(method, path);
    if (fault) {
        problems_add(problems, place, "a request's rule cannot be \"%.*s\": %s", EXCERPT(text), fault);
        return false;
    }
    snprintf(pattern->text, sizeof pattern->text, "%.*s %.*s", SLICE_ARGS(method), SLICE_ARGS(path));
    for (char *letter = pattern->text; *letter != ' '; letter++)
        *letter = (char)(*letter >= 'a' && *letter <= 'z' ? *letter - 'a' + 'A' : *letter);
    return true;
}

unsigned request_pattern_open_questions(const struct request_pattern *pattern)
{
    return request_path_open_questions(path_of(pattern));
}

static struct slice last_segment(const struct path_segments *path)
{
    struct slice rest = all_of(path);

    while (rest.length > 0 && rest.data[rest.length - 1] == '\0')
        rest.length--;
    return slice_tail(rest, '\0');
}

/* A push starts with a GET that names its service in the query. Refusing that one lets git show the reason.
 */
static bool is_part_of_a_push(const struct request_facts *request, const struct path_segments *path)
{
    struct slice query = slice_after(request->target, request_path_without_query(request->target).length + 1);
    char decoded[REQUEST_PATH_MAX];

    if (!slice_equals_nocase(last_segment(path), "refs"))
        return slice_equals_nocase(last_segment(path), GIT_PUSH);
    return !slice_percent_decode(query, decoded, sizeof decoded) || strcasestr(decoded, GIT_PUSH);
}

static bool is_read(const struct request_facts *request, const struct path_segments *path)
{
    if (request->is_upgrade || is_part_of_a_push(request, path))
        return false;
    if (slice_equals(request->method, "POST"))
        return request->has_git_fetch_type && !slice_has(request->target, '?') &&
               slice_equals(last_segment(path), "git-upload-pack");
    return !request->has_body &&
           (slice_equals(request->method, "GET") || slice_equals(request->method, "HEAD") ||
            slice_equals(request->method, "OPTIONS"));
}

bool request_pattern_is_read(const struct request_facts *request)
{
    struct path_segments path;

    return !request_path_read(request_path_without_query(request->target), 0, &path).reason &&
           is_read(request, &path);
}

const char *request_pattern_why_no_read(const struct request_facts *request)
{
    struct request_facts bare = {request->method, slice_of("/")};

    if (!request_pattern_is_read(&bare) || request_pattern_is_read(request))
        return NULL;
    if (request->is_upgrade)
        return "no rule allows it, and a WebSocket counts as writing";
    return request->has_body ? "no rule allows it, and a request with a body counts as writing"
                             : "no rule allows it, and it is the start of a git push";
}

static bool method_matches(struct slice wanted, struct slice method, enum request_match how)
{
    if (slice_equals(wanted, "*"))
        return true;
    if (how == MATCH_LOOSELY)
        return slice_same_nocase(wanted, method) ||
               (slice_equals(wanted, "GET") && slice_equals_nocase(method, "HEAD"));
    return wanted.length == method.length && memcmp(wanted.data, method.data, method.length) == 0;
}

static struct slice skip_ignored(struct slice segments, enum request_match how)
{
    while (how == MATCH_LOOSELY && segments.length > 0 && segments.data[0] == '\0')
        segments = slice_after(segments, 1);
    return segments;
}

static struct slice take_segment(struct slice *segments, enum request_match how)
{
    struct slice segment = slice_cut(segments, '\0');

    *segments = skip_ignored(*segments, how);
    return segment;
}

static bool segment_matches(struct slice wanted, struct slice segment, enum request_match how)
{
    if (slice_equals(wanted, "*"))
        return segment.length > 0;
    return how == MATCH_LOOSELY ? slice_same_nocase(wanted, segment) : slice_equals(segment, wanted.data);
}

/* After a mismatch only the latest ** takes one segment more, so the time is at most the product of the
 * lengths. */
static bool segments_match(struct slice wanted, struct slice path, enum request_match how)
{
    struct slice wanted_after_any = {0};
    struct slice path_after_any = {0};

    wanted = skip_ignored(wanted, how);
    path = skip_ignored(path, how);
    while (wanted.length > 0 || path.length > 0) {
        bool has_both = wanted.length > 0 && path.length > 0;
        struct slice next = take_segment(&wanted, how);

        if (slice_equals(next, "**")) {
            wanted_after_any = wanted;
            path_after_any = path;
        } else if (!has_both || !segment_matches(next, take_segment(&path, how), how)) {
            if (path_after_any.length == 0)
                return false;
            take_segment(&path_after_any, how);
            wanted = wanted_after_any;
            path = path_after_any;
        }
    }
    return true;
}

bool request_pattern_matches(const struct request_pattern *pattern, const struct request_facts *request,
                             const struct path_segments *path, unsigned reading, enum request_match how)
{
    struct slice wanted_path = slice_of(pattern->text);
    struct slice wanted_method = slice_cut(&wanted_path, ' ');
    struct path_segments wanted;

    if (wanted_path.length == 0)
        return is_read(request, path) == slice_equals(wanted_method, "read");
    if (!method_matches(wanted_method, request->method, how))
        return false;
    INVARIANT(!request_path_read(wanted_path, reading, &wanted).reason);
    return segments_match(all_of(&wanted), all_of(path), how);
}

/* One rule for requests: "read", "write", or a method and a path with wildcards. */
#pragma once

#include "policy/problems.h"
#include "policy/request_path.h"

#define REQUEST_METHOD_MAX 23
#define REQUEST_PATTERN_MAX 255

/* What a rule can know of a request. */
struct request_facts {
    struct slice method;
    struct slice target; /* the path and the query, as they are sent */
    bool has_body;
    bool is_upgrade;
    bool has_git_fetch_type; /* its Content-Type is that of git-upload-pack */
};

struct request_pattern {
    char text[REQUEST_PATTERN_MAX + 1]; /* canonical */
};

enum request_match {
    MATCH_EXACTLY,
    MATCH_LOOSELY, /* as the laxest server would: in any case, without empty segments, and HEAD as GET */
};

/* Anything that is not a pattern is reported at `place`, with what to write instead. */
MUST_USE bool request_pattern_parse(struct slice text, struct request_pattern *pattern,
                                    struct problems *problems, struct place place);

/* As request_path_open_questions. */
unsigned request_pattern_open_questions(const struct request_pattern *pattern);

/* `path` is this reading of the request's path. */
bool request_pattern_matches(const struct request_pattern *pattern, const struct request_facts *request,
                             const struct path_segments *path, unsigned reading, enum request_match how);

/* Whether `read` covers it, in the plainest reading of its path. */
bool request_pattern_is_read(const struct request_facts *request);

/* Why `read` does not cover it although its method reads, as a clause; or NULL. */
const char *request_pattern_why_no_read(const struct request_facts *request);

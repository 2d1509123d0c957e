/*
 * An editor that saves a policy file by replacing it takes the read-only mount away, and the sandbox can then
 * write the file. That is noted in the state folder, with the content that could still be trusted.
 */
#pragma once

#include "base/error.h"
#include "base/string_list.h"

#define POLICY_EXPOSURE_VERSION 1

struct policy_exposure {
    const char *path; /* NULL if there is none */
    struct slice trusted;
    struct string_list instances; /* of the sandboxes that could write the file, and still run */
};

/* `trusted` counts only if the file has no exposure yet. False with errno set. */
MUST_USE bool policy_exposure_note(const char *path, const char *instance, struct slice trusted);

struct policy_exposure policy_exposure_find(const char *path);

/* Takes this content for trusted. The exposure ends if none of its sandboxes runs. False with errno set. */
MUST_USE bool policy_exposure_accept(const struct policy_exposure *exposure, struct slice content);

/* Finds the pods and pod templates among manifests, and injects them. */
#pragma once

#include "kubernetes/injection.h"

/*
 * With `policy`, which is a file's text or NULL, each workload gets a ConfigMap that has it. Returns how many
 * pods and templates there were.
 */
size_t manifests_inject(json_t *documents, const struct injection_settings *settings, const char *policy,
                        struct error *error);

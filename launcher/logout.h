/* Whether systemd ends this process's children when their user logs out. */
#pragma once

/* The reason and its cure, or NULL if they outlive a logout. `root` stands in front of each path. */
const char *logout_risk(const char *root, const char *user);

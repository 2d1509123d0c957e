/* What the users of a gateway may do. docs/teams.md has the table. */
#pragma once

#include "base/json.h"

#define OPERATOR_NAME "operator" /* of whoever has the gateway's own token */
#define USER_NAME_MAX 64

/* The database holds these bits. */
enum role {
    ROLE_LAUNCHER = 1,
    ROLE_OWNER = 2,
    ROLE_VIEWER = 4,
    ROLE_APPROVER = 8,
    ROLE_ADMIN = 16,
};

/* Each is the roles that have it. */
enum permission {
    MAY_SEE_OWN = ROLE_LAUNCHER | ROLE_OWNER | ROLE_VIEWER | ROLE_APPROVER | ROLE_ADMIN,
    MAY_SEE_ALL = ROLE_VIEWER | ROLE_APPROVER | ROLE_ADMIN,
    MAY_LAUNCH = ROLE_LAUNCHER | ROLE_OWNER | ROLE_ADMIN,
    MAY_DECIDE_OWN = ROLE_OWNER | ROLE_APPROVER | ROLE_ADMIN,
    MAY_DECIDE_ALL = ROLE_APPROVER | ROLE_ADMIN,
    MAY_STOP_OWN = ROLE_LAUNCHER | MAY_DECIDE_OWN,
    MAY_ADMINISTER = ROLE_ADMIN,
};

#define ROLES_HINT "launcher, owner, viewer, approver or admin"

/* 0 for any other word. */
unsigned roles_named(struct slice word);

/* An array of words. */
json_t *roles_to_json(unsigned roles);

/* An address will do, as a sign-in proxy gives those. */
bool roles_is_user_name(struct slice name);

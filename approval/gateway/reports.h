/* A sidecar's list of undecided requests, which becomes its sandbox's cards. */
#pragma once

#include "approval/gateway/errand.h"

errand_handler reports_take;

#pragma once

/* Of the user who runs this, or "uid N". In the arena. */
const char *account_name(void);

add_library(policy STATIC
    address.c config.c digest.c document.c hostname.c ledger.c policy.c policy_edit.c policy_file.c
    problems.c reason.c rule.c ruleset.c service.c settings.c slice.c spelling.c syntax_error.c target.c upstream.c)
target_link_libraries(policy PUBLIC postern_strict PRIVATE lib::yaml lib::idn2 lib::crypto)

add_library(approval_client STATIC
    client/call.c client/courier.c client/messages.c client/remote.c client/wire.c)
target_link_libraries(approval_client PUBLIC common PRIVATE lib::ssl)

add_library(gateway STATIC
    gateway/activity.c gateway/api.c gateway/database.c gateway/decisions.c gateway/errand.c gateway/freezes.c
    gateway/gateway.c gateway/host_facts.c gateway/listings.c gateway/origin.c gateway/page.c gateway/reports.c
    gateway/sandboxes.c gateway/server.c)
target_link_libraries(gateway PUBLIC approval_client PRIVATE audit lib::idn2 lib::psl lib::sqlite)

# page.c has the assembler read the page's files, which no compiler reports as dependencies.
file(GLOB page_files CONFIGURE_DEPENDS gateway/page/*)
set_source_files_properties(gateway/page.c PROPERTIES
    OBJECT_DEPENDS "${page_files}" INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR}/gateway/page)

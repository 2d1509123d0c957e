file(GLOB client_sources CONFIGURE_DEPENDS client/*.c)
add_library(approval_client STATIC ${client_sources})
target_link_libraries(approval_client PUBLIC audit http net system PRIVATE lib::ssl)

file(GLOB_RECURSE gateway_sources CONFIGURE_DEPENDS gateway/*.c)
add_library(gateway STATIC ${gateway_sources})
target_link_libraries(gateway PUBLIC approval_client PRIVATE lib::idn2 lib::psl lib::sqlite lib::ssl lib::zlib)

# page.c has the assembler read the page's files, which no compiler reports as dependencies.
file(GLOB page_files CONFIGURE_DEPENDS gateway/page/*)
set_source_files_properties(gateway/page.c PROPERTIES
    OBJECT_DEPENDS "${page_files}" INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR}/gateway/page)

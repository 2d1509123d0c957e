# lib::llhttp: the distribution's library where there is one, else the C sources in its node-llhttp package.

pkg_check_modules(llhttp_probe QUIET libllhttp)
if(llhttp_probe_FOUND)
    import_library(llhttp libllhttp ARCHIVES llhttp)
    return()
endif()

# Unpacking the package spares the user Node, which installing it would bring. Build folders share the copy.
set(POSTERN_LLHTTP_ROOT ${PROJECT_SOURCE_DIR}/build/packages/llhttp CACHE PATH "Where node-llhttp is unpacked")
set(root ${POSTERN_LLHTTP_ROOT})
if(EXISTS /usr/share/llhttp/llhttp.c)
    set(root "")
elseif(NOT EXISTS ${root}/usr/share/llhttp/llhttp.c)
    execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/unpack ${root} node-llhttp RESULT_VARIABLE failed)
    if(failed)
        message(FATAL_ERROR "llhttp is missing: install libllhttp's development package, or node-llhttp.")
    endif()
endif()

set(sources ${root}/usr/share/llhttp)
add_library(llhttp STATIC ${sources}/llhttp.c ${sources}/api.c ${sources}/http.c)
target_include_directories(llhttp SYSTEM PUBLIC ${root}/usr/share/include/llhttp)
# Before version 9, llhttp.c holds two parsers, and the default is the loose one.
target_compile_definitions(llhttp PUBLIC LLHTTP_STRICT_MODE=1)
add_library(lib::llhttp ALIAS llhttp)

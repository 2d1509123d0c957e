# Flags for all code, and the `postern_strict` target for ours.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_compile_options(-fstack-protector-strong -fstack-clash-protection -ffunction-sections -fdata-sections)
add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack,--gc-sections,--as-needed)

if(POSTERN_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()
if(POSTERN_SANITIZE)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -g1)
    add_link_options(-fsanitize=address,undefined)
elseif(NOT CMAKE_BUILD_TYPE STREQUAL Debug)
    add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()

add_library(postern_strict INTERFACE)
target_include_directories(postern_strict INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(postern_strict INTERFACE
    _GNU_SOURCE POSTERN_VERSION="${PROJECT_VERSION}" POSTERN_IS_SANITIZED=$<BOOL:${POSTERN_SANITIZE}>)
target_compile_options(postern_strict INTERFACE
    -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wformat=2 -Wcast-qual -Wwrite-strings -Wundef -Wvla
    -Wstrict-prototypes -Wmissing-prototypes -Wimplicit-fallthrough -Wno-missing-field-initializers
    $<$<BOOL:${POSTERN_WERROR}>:-Werror>)

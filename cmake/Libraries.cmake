# The distribution's libraries, as lib::NAME. A program with the POSTERN_LINK_STATIC property gets the archives.

find_package(PkgConfig REQUIRED)
set(missing_archives "")

# ARCHIVES lists what a static link needs, in order; "a|b" is one archive that goes by two names.
function(import_library name module)
    cmake_parse_arguments(PARSE_ARGV 2 import "" "" ARCHIVES)
    pkg_check_modules(${name} QUIET ${module})
    if(NOT ${name}_FOUND)
        message(FATAL_ERROR "${module} is missing. `scripts/postern --version` installs it, or lists the packages.")
    endif()

    set(archives "")
    foreach(archive IN LISTS import_ARCHIVES)
        string(MAKE_C_IDENTIFIER "ARCHIVE_${archive}" path)
        string(REGEX REPLACE "([^|]+)\\|?" "lib\\1.a;" files ${archive})
        find_library(${path} NAMES ${files} HINTS ${${name}_LIBDIR})
        if(${path})
            list(APPEND archives ${${path}})
        else()
            set(missing_archives ${missing_archives} ${archive} PARENT_SCOPE)
        endif()
    endforeach()

    add_library(lib::${name} INTERFACE IMPORTED)
    target_include_directories(lib::${name} INTERFACE ${${name}_INCLUDE_DIRS})
    target_link_libraries(lib::${name} INTERFACE
        "$<IF:$<BOOL:$<TARGET_PROPERTY:POSTERN_LINK_STATIC>>,${archives},${${name}_LINK_LIBRARIES}>")
endfunction()

import_library(yaml yaml-0.1 ARCHIVES yaml)
import_library(jansson jansson>=2.13 ARCHIVES jansson)
import_library(idn2 libidn2 ARCHIVES idn2 unistring)
target_link_libraries(lib::idn2 INTERFACE unistring) # it has no pkg-config file

# Some builds of OpenSSL call compression libraries. The rest of what they list is in libc.
pkg_check_modules(crypto_probe QUIET libcrypto)
list(REMOVE_ITEM crypto_probe_STATIC_LIBRARIES dl m pthread rt)
import_library(crypto libcrypto ARCHIVES ${crypto_probe_STATIC_LIBRARIES})
if(POSTERN_POLICY_ONLY)
    return()
endif()

import_library(uv libuv>=1.43 ARCHIVES uv_a|uv)
import_library(cares libcares>=1.18 ARCHIVES cares|cares_static)
import_library(seccomp libseccomp ARCHIVES seccomp)
import_library(ssl libssl>=3 ARCHIVES ssl ${crypto_probe_STATIC_LIBRARIES})
import_library(nghttp2 libnghttp2>=1.43 ARCHIVES nghttp2)
target_link_libraries(lib::ssl INTERFACE lib::crypto)
include(${CMAKE_CURRENT_LIST_DIR}/Llhttp.cmake)
find_library(ARCHIVE_c libc.a)
if(NOT ARCHIVE_c)
    list(APPEND missing_archives c)
endif()
set(missing_for_the_sidecar ${missing_archives})

import_library(sqlite sqlite3>=3.37 ARCHIVES sqlite3)
target_link_libraries(lib::sqlite INTERFACE m)
import_library(psl libpsl ARCHIVES psl)
import_library(zlib zlib ARCHIVES z)

# OpenSSL's tables need half a MiB of relocations, which are read at each start. Packed, they are 2% of that.
# A static C library before glibc 2.36 links such a program and then crashes in it, so the check runs one.
function(pack_relocations_if_possible program)
    if(NOT CMAKE_CROSSCOMPILING)
        include(CheckCSourceRuns)
        set(CMAKE_REQUIRED_LINK_OPTIONS -static-pie LINKER:-z,pack-relative-relocs,--fatal-warnings)
        check_c_source_runs("int zero, *volatile at = &zero; int main(void) { return *at; }" HAS_PACKED_RELOCATIONS)
    endif()
    if(HAS_PACKED_RELOCATIONS)
        target_link_options(${program} PRIVATE LINKER:-z,pack-relative-relocs)
    endif()
endfunction()

# The sidecar's image holds its programs as they are. gdb and perf find PROGRAM.debug beside them.
function(move_symbols_aside program)
    set(file $<TARGET_FILE:${program}>)
    target_link_options(${program} PRIVATE LINKER:--build-id=sha1) # see programs_digest
    if(NOT POSTERN_SANITIZE)
        add_custom_command(TARGET ${program} POST_BUILD VERBATIM
            COMMAND ${CMAKE_OBJCOPY} --only-keep-debug ${file} ${file}.debug
            COMMAND ${CMAKE_OBJCOPY} --strip-all --add-gnu-debuglink=${file}.debug ${file})
    endif()
endfunction()

function(link_statically program)
    set_target_properties(${program} PROPERTIES POSTERN_LINK_STATIC ON)
    target_link_options(${program} PRIVATE -static-pie -pthread)
    pack_relocations_if_possible(${program})
endfunction()

# A static sidecar starts sooner, holds less memory, and needs nothing else in its image.
function(link_statically_if_possible program)
    if(POSTERN_STATIC AND NOT POSTERN_SANITIZE AND missing_for_the_sidecar)
        message(STATUS "${program} will be linked dynamically: there is no static ${missing_for_the_sidecar}")
    elseif(POSTERN_STATIC AND NOT POSTERN_SANITIZE)
        link_statically(${program})
    endif()
endfunction()

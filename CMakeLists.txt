cmake_minimum_required(VERSION 3.18)
project(postern VERSION 0.1.0 LANGUAGES C)

option(BUILD_TESTING "Build the unit tests and the benchmark's programs" ON)
option(POSTERN_STATIC "Link the sidecar statically, where its libraries allow" ON)
option(POSTERN_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(POSTERN_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Libraries.cmake)

add_subdirectory(policy)
add_subdirectory(common)
add_subdirectory(audit)
add_subdirectory(approval)
add_subdirectory(proxy)
add_subdirectory(sandbox)
add_subdirectory(docker)
add_subdirectory(cli)

install(TARGETS postern postern-init postern-proxy)

if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests/unit)
    add_subdirectory(tests/bench)
endif()

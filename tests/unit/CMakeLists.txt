pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

add_library(unit_support STATIC support.c)
target_link_libraries(unit_support PUBLIC launcher proxy PkgConfig::cmocka)

file(GLOB sources CONFIGURE_DEPENDS test_*.c)
if(POSTERN_SANITIZE)
    list(FILTER sources EXCLUDE REGEX "test_confinement") # such a build is not filtered
endif()
foreach(source IN LISTS sources)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE unit_support)
    add_test(NAME ${name} COMMAND ${name})
endforeach()
target_compile_definitions(test_manual PRIVATE MANUAL_FOLDER="${PROJECT_SOURCE_DIR}/docs")

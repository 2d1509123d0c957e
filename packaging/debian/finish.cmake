# What Debian's policy asks of the installed files, just before they are packed.

file(GLOB_RECURSE pages ${CPACK_TEMPORARY_DIRECTORY}/*.1)
set(usr ${CPACK_TEMPORARY_DIRECTORY}/usr)
file(REMOVE ${usr}/share/doc/postern/LICENSE)
file(COPY ${CPACK_POSTERN_DEBIAN_FILES}/changelog ${CPACK_POSTERN_DEBIAN_FILES}/copyright
    DESTINATION ${usr}/share/doc/postern FILE_PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
execute_process(COMMAND install -D -m 644 ${CMAKE_CURRENT_LIST_DIR}/lintian-overrides
    ${usr}/share/lintian/overrides/postern)
execute_process(COMMAND gzip -9 --no-name ${pages} ${usr}/share/doc/postern/changelog RESULT_VARIABLE failed)
if(failed)
    message(FATAL_ERROR "The man pages could not be compressed.")
endif()

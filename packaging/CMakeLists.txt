# What is installed, and the targets `package` (a .deb) and `tarball`.

set(data ${CMAKE_INSTALL_DATADIR})
set(docs ${data}/doc/postern)

install(TARGETS postern postern-cni postern-deerflow postern-init postern-proxy)
install(FILES postern.bash DESTINATION ${data}/bash-completion/completions RENAME postern)
install(FILES postern-gateway.service DESTINATION ${data}/systemd/user)
install(FILES ../README.md ../SECURITY.md ../LICENSE DESTINATION ${docs})
install(DIRECTORY ../kubernetes/chart DESTINATION ${data}/postern)
install(DIRECTORY ../kubernetes/examples DESTINATION ${docs}/kubernetes)
install(FILES apparmor/postern DESTINATION ${data}/postern/apparmor)
install(DIRECTORY ../docs DESTINATION ${docs} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ../docker/compose DESTINATION ${docs}/docker)
install(FILES ../docker/Dockerfile DESTINATION ${docs}/docker)

# Under /usr, Debian's zsh looks in a folder of its own. The prefix is known only at the installation.
install(CODE "
    set(folder site-functions)
    if(CMAKE_INSTALL_PREFIX MATCHES \"/usr$\" AND EXISTS /etc/debian_version)
        set(folder vendor-completions)
    endif()
    file(INSTALL \"${CMAKE_CURRENT_SOURCE_DIR}/_postern\" DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${data}/zsh/\${folder}\")")

set(POSTERN_NATIVE_PROGRAMS "" CACHE PATH "In a cross build: programs for this machine, which write the man pages")
set(programs $<TARGET_FILE_DIR:postern>)
if(CMAKE_CROSSCOMPILING)
    set(programs ${POSTERN_NATIVE_PROGRAMS})
endif()
if(programs AND NOT POSTERN_SANITIZE)
    add_custom_command(OUTPUT man1/postern.1 DEPENDS postern man-pages man-page.awk VERBATIM
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/man-pages ${programs} man1)
    add_custom_command(OUTPUT postern.schema.json DEPENDS postern
        COMMAND ${programs}/postern init --schema > postern.schema.json)
    add_custom_target(generated-files ALL DEPENDS man1/postern.1 postern.schema.json)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/postern.schema.json DESTINATION ${data}/postern)
    install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/man1 DESTINATION ${CMAKE_INSTALL_MANDIR})
endif()

if(TARGET postern-static)
    set(name postern-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
    add_custom_target(tarball VERBATIM
        COMMAND rm -rf ${name}
        COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${CMAKE_CURRENT_BINARY_DIR}/${name}
        COMMAND cp $<TARGET_FILE:postern-static> ${name}/${CMAKE_INSTALL_BINDIR}/postern
        COMMAND tar --create --gzip --owner=0 --group=0 --file ${PROJECT_BINARY_DIR}/${name}.tar.gz ${name})
    add_dependencies(tarball postern-static)
    if(TARGET generated-files)
        add_dependencies(tarball generated-files)
    endif()
else()
    add_custom_target(tarball VERBATIM
        COMMAND echo "The tarball needs a static build. These have no archive here:" ${missing_archives}
        COMMAND false)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Postern authors <postern@packages.invalid>")
if(DEFINED ENV{DEBFULLNAME} AND DEFINED ENV{DEBEMAIL})
    set(CPACK_PACKAGE_CONTACT "$ENV{DEBFULLNAME} <$ENV{DEBEMAIL}>")
endif()
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "one guarded way out for an AI agent's sandbox")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "A proxy that lets through only allowed names, logs every decision and asks
about other names, and a launcher for sandboxes that can reach nothing else.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
if(CMAKE_CROSSCOMPILING)
    set(CPACK_DEBIAN_PACKAGE_DEPENDS ${POSTERN_DEPENDS})
else()
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
    set(CPACK_DEBIAN_PACKAGE_DEPENDS "bubblewrap (>= 0.6)")
endif()
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, publicsuffix")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "docker.io | docker-ce | podman")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/debian/postinst ${CMAKE_CURRENT_SOURCE_DIR}/debian/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

file(READ ../LICENSE licence)
string(REGEX REPLACE ".*(Permission is.*[^\n])\n*$" " \\1" licence "${licence}")
string(REPLACE "\n" "\n " licence "${licence}")
string(REPLACE "\n \n" "\n .\n" licence "${licence}")
execute_process(COMMAND date --rfc-email OUTPUT_VARIABLE date OUTPUT_STRIP_TRAILING_WHITESPACE)
configure_file(debian/changelog.in debian/changelog @ONLY)
configure_file(debian/copyright.in debian/copyright @ONLY)
set(CPACK_POSTERN_DEBIAN_FILES ${CMAKE_CURRENT_BINARY_DIR}/debian)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/debian/finish.cmake)
include(CPack)

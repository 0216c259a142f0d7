# What `cmake --install` and the Debian package hold besides the programs and backends.
set(deploy ${PROJECT_SOURCE_DIR}/deploy)

install(PROGRAMS ${deploy}/slurm/weft-slurm-health DESTINATION bin)
install(PROGRAMS ${deploy}/slurm/prolog ${deploy}/slurm/epilog DESTINATION share/weft/slurm)
install(DIRECTORY ${deploy}/config ${deploy}/prometheus DESTINATION share/weft)
install(DIRECTORY ${deploy}/grafana DESTINATION share/weft PATTERN generate EXCLUDE)
install(DIRECTORY ${deploy}/systemd/ DESTINATION lib/systemd/system PATTERN *.conf EXCLUDE)
install(FILES ${deploy}/systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME weft.conf)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION share/doc/weft)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/weft RENAME copyright)
install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND
  \"${deploy}/packaging/write-manuals\" \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\" ${PROJECT_VERSION})")

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "Weft" CACHE STRING "The package's maintainer, as NAME <ADDRESS>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "watches the interconnect of a GPU cluster")
set(CPACK_PACKAGE_DESCRIPTION "Agents on idle nodes run short all-reduce sweeps, and a controller
names the part that is slow. GPU nodes also need the CUDA runtime and NCCL.")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_PRE_BUILD_SCRIPTS ${deploy}/packaging/depends.cmake)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "jq, openmpi-bin, procps, systemd | systemd-sysusers")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ibverbs-providers)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libnccl2, prometheus")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
  ${deploy}/packaging/postinst ${deploy}/packaging/prerm ${deploy}/packaging/postrm)
include(CPack)

# CPack runs this once the files are staged. It works out the package's dependencies from all but
# the NCCL backend, which is loaded only on GPU nodes and takes whichever CUDA and NCCL they have.
set(staged ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
file(GLOB binaries ${staged}/bin/* ${staged}/lib/weft/libweft_mpi.so)
list(FILTER binaries EXCLUDE REGEX "weft-slurm-health$")

# dpkg-shlibdeps runs only in a source package.
file(WRITE ${CPACK_TOPLEVEL_DIRECTORY}/debian/control "")
file(MAKE_DIRECTORY ${CPACK_TEMPORARY_DIRECTORY}/DEBIAN)
execute_process(COMMAND dpkg-shlibdeps -O ${binaries}
  WORKING_DIRECTORY ${CPACK_TOPLEVEL_DIRECTORY}
  OUTPUT_VARIABLE libraries OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE_RECURSE ${CPACK_TEMPORARY_DIRECTORY}/DEBIAN)
string(REPLACE "shlibs:Depends=" "" libraries "${libraries}")
string(PREPEND CPACK_DEBIAN_PACKAGE_DEPENDS "${libraries}, ")

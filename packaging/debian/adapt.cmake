# Brings the staged tree into line with Debian's policy, before CPack packs it.
set(usr ${CPACK_TEMPORARY_DIRECTORY}/usr)
set(doc ${usr}/share/doc/tranche)

file(RENAME ${usr}/share/zsh/site-functions ${usr}/share/zsh/vendor-completions)
file(COPY ${CMAKE_CURRENT_LIST_DIR}/lintian/tranche DESTINATION ${usr}/share/lintian/overrides)

file(REMOVE ${doc}/LICENSE)
file(COPY ${CMAKE_CURRENT_LIST_DIR}/copyright DESTINATION ${doc})

string(TIMESTAMP now "%a, %d %b %Y %H:%M:%S +0000" UTC)
file(WRITE ${doc}/changelog
  "tranche (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium\n\n"
  "  * Build of release ${CPACK_PACKAGE_VERSION}. The changes are in the source's history.\n\n"
  " -- ${CPACK_DEBIAN_PACKAGE_MAINTAINER}  ${now}\n")

execute_process(COMMAND gzip -9n ${doc}/changelog ${usr}/share/man/man1/tranche.1
                COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND strip --remove-section=.comment ${usr}/bin/tranche ${usr}/lib/libtranche.so
                COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND chmod -R u=rwX,go=rX ${usr} COMMAND_ERROR_IS_FATAL ANY)

# Only glibc is needed. dpkg-shlibdeps would ask for the build host's, whatever was linked against.
execute_process(COMMAND readelf --version-info ${usr}/bin/tranche ${usr}/lib/libtranche.so
                OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "GLIBC_[0-9.]+" versions "${listing}")
list(SORT versions COMPARE NATURAL)
list(GET versions -1 newest)
string(REPLACE GLIBC_ "" newest ${newest})
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= ${newest})")

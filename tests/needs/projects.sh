# shellcheck shell=bash
# The system's own Python and Postgres, since the tests also run projects as an ordinary user.
need_venv
compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || command -v initdb >/dev/null || install_packages postgresql
need autoreconf:autoconf automake:automake
# Ruby and Java projects take their libraries from the system, and so need no registry.
need ruby:ruby bundle:ruby-bundler mvn:maven javac:default-jdk-headless
[[ -d /usr/share/maven-repo/org/apache/maven/plugins/maven-surefire-plugin ]] ||
    install_packages junit4 libsurefire-java libmaven-compiler-plugin-java libmaven-resources-plugin-java

# shellcheck shell=bash
# A sandbox test shows that the real Maven finds the proxy.
need mvn:maven

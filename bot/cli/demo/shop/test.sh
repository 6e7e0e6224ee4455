#!/bin/sh
# Runs the tests, and leaves their results as JUnit XML.
results=
status=0

# expect NAME CENTS PRICE
expect() {
    printed=$(sh price.sh "$2")
    if [ "$printed" = "\$$3" ]; then
        echo "ok: $1"
        results="$results<testcase name='$1'/>"
    else
        echo "FAILED: $1: expected \$$3, got $printed"
        results="$results<testcase name='$1'><failure/></testcase>"
        status=1
    fi
}

expect "dollars and cents" 1250 12.50
expect "less than a dollar" 99 0.99

echo "<testsuite>$results</testsuite>" >"${THREADWRIGHT_REPORTS:-.}/results.xml"
exit $status

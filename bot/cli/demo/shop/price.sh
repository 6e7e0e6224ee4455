#!/bin/sh
# Usage: sh price.sh CENTS
# Prints an amount of cents as a price.
dollars=$(($1 / 100))
cents=$(($1 % 100))
printf '$%d.%d\n' "$dollars" "$cents"

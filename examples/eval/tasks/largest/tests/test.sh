#!/bin/sh
set -eux
test "$(sh largest.sh 3 8 5)" = 8
test "$(sh largest.sh 9 10)" = 10
test "$(sh largest.sh -4 -2)" = -2

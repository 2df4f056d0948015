#!/bin/sh
set -eux
test "$(cat guests.txt)" = "$(printf 'Ada\nGrace\nLinus')"

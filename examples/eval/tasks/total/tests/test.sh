#!/bin/sh
set -eux
test "$(cat total.txt)" = 42

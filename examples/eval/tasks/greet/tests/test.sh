#!/bin/sh
set -eux
test "$(sh greet.sh)" = "Hello, world!"
test "$(sh greet.sh Ada)" = "Hello, Ada!"

#!/bin/sh
# Print the password of the role `postgres`. Put your own vault's command in the last case.
case ${RUNSHEETS_ENVIRONMENT:?} in
  practice) exec "$(dirname "$0")/practice.sh" password ;;
  *) exec pass show "postgres/$RUNSHEETS_ENVIRONMENT" ;;
esac

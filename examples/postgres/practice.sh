#!/usr/bin/env bash
# Two throwaway PostgreSQL servers. Each "host" is a folder, and listens only on a socket in that folder.
set -euo pipefail

usage="usage: practice.sh up | down | password | ssh HOST COMMAND | psql HOST ROLE [ARGUMENT...]"
top=${TMPDIR:-/tmp}/runsheets-postgres-$UID

fail() {
  echo "$*" >&2
  exit 1
}

port_of() {
  case $1 in
    db1) echo 54321 ;;
    db2) echo 54322 ;;
    *) fail "There is no practice host $1. There are db1 and db2." ;;
  esac
}

# The environment starts empty, so that your own PGHOST or PGSERVICE cannot lead to a real server.
on() (
  host=$1
  port=$(port_of "$host") || exit
  shift
  cd "$top/$host" || exit
  exec env -i PATH="$PATH" HOME="$PWD" TERM="${TERM:-dumb}" \
    PGHOST="$PWD" PGPORT="$port" PGUSER=postgres PGDATA=data "$@"
)

configure() {
  local host=$1 other=$2
  cat >"$top/$host/data/postgresql.auto.conf" <<CONF
listen_addresses = ''
port = $(port_of "$host")
unix_socket_directories = '$top/$host'
shared_buffers = 16MB
wal_keep_size = 64MB
primary_conninfo = 'host=''$top/$other'' port=$(port_of "$other") user=replicator passfile=''$top/pgpass'''
CONF
  on "$host" pg_ctl start --silent --log postgres.log
}

new_password() {
  od -An -N16 -tx1 /dev/urandom | tr -d ' \n'
}

up() {
  [ "$UID" != 0 ] || fail "PostgreSQL does not run as root. Practise as an ordinary user."
  command -v initdb >/dev/null || fail "Install the PostgreSQL server, 15 or later, and put initdb on PATH."
  [ ! -e "$top" ] || fail "$top is there already. To start again, run: $0 down"
  umask 077
  mkdir "$top" "$top/db1" "$top/db2"
  local admin app replicator
  admin=$(new_password) app=$(new_password) replicator=$(new_password)
  echo "$admin" >"$top/password"
  printf '*:*:*:%s:%s\n' postgres "$admin" app "$app" replicator "$replicator" >"$top/pgpass"

  on db1 initdb --username postgres --pwfile "$top/password" --auth scram-sha-256 --no-sync >/dev/null
  configure db1 db2
  on db1 PGPASSFILE="$top/pgpass" psql -Xq -v ON_ERROR_STOP=1 <<SQL
CREATE ROLE replicator LOGIN REPLICATION PASSWORD '$replicator';
CREATE ROLE app LOGIN PASSWORD '$app';
CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, placed timestamptz DEFAULT now());
ALTER TABLE orders OWNER TO app;
SQL
  on db1 PGPASSFILE="$top/pgpass" pg_basebackup -U replicator -D ../db2/data --checkpoint fast --no-sync
  touch "$top/db2/data/standby.signal"
  configure db2 db1
  echo "db1 is the primary and db2 is its standby, in $top"
}

down() {
  for host in db1 db2; do
    if on "$host" pg_ctl status >/dev/null 2>&1; then
      on "$host" pg_ctl stop --silent --mode immediate
    fi
  done
  rm -r "$top"
}

# Debian and Ubuntu keep the server's programs off PATH.
for bin in /usr/lib/postgresql/[1-9][0-9]/bin; do
  if [ -x "$bin/initdb" ]; then PATH=$bin:$PATH; fi
done

case ${1:-}:$# in
  up:1) up; exit ;;
  down:1 | password:1 | ssh:[3-9] | psql:[3-9] | ssh:?? | psql:??) ;;
  *) fail "$usage" ;;
esac

[[ -O $top && ! -L $top ]] || fail "You have no practice servers. To make them, run: $0 up"
case $1 in
  down) down ;;
  password) cat "$top/password" ;;
  ssh) on "$2" sh -c "${*:3}" ;;
  psql) on "$2" PGPASSFILE="$top/pgpass" psql -X -d postgres -U "${@:3}" ;;
esac

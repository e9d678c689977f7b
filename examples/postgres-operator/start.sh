#!/bin/sh
# Starts a server. Each start sets the password, so a new one is in force once the pods have restarted.
set -eu

[ -s "$PGDATA/PG_VERSION" ] || initdb --username=postgres --encoding=UTF8 --auth=trust --no-instructions

# ALTER SYSTEM would win over the managed file without the operator's knowledge. From version 17 on a setting forbids it,
# which comes first so that a user's own wins. Earlier versions fail if they cannot write their file.
if [ "$(cat "$PGDATA/PG_VERSION")" -ge 17 ]; then
  echo 'allow_alter_system = off'
else
  chmod 400 "$PGDATA/postgresql.auto.conf"
fi >/run/postgresql/postgresql.conf
echo "include '/etc/postgresql/postgresql.conf'" >>/run/postgresql/postgresql.conf
set -- -c config_file=/run/postgresql/postgresql.conf -c data_directory="$PGDATA"

# The operator logs in as `reloader`, who may reload the server and see whether that has worked. It must get in even
# after a setting has locked all others out, so that it can take that setting back.
postgres --single -j "$@" -c exit_on_error=on -c log_min_error_statement=panic -c default_transaction_read_only=off \
  -c statement_timeout=0 -c session_preload_libraries= -c local_preload_libraries= postgres >/dev/null <<'SQL'
DO LANGUAGE plpgsql 'BEGIN
  IF to_regrole(''reloader'') IS NULL THEN CREATE ROLE reloader LOGIN; END IF;
  EXECUTE format(''ALTER ROLE postgres PASSWORD %1$L; ALTER ROLE reloader PASSWORD %1$L'',
    pg_read_file(''/etc/postgresql/password''));
  ALTER ROLE reloader SET session_preload_libraries FROM CURRENT;
  ALTER ROLE reloader SET statement_timeout FROM CURRENT;
  GRANT EXECUTE ON FUNCTION pg_reload_conf, pg_show_all_file_settings, pg_hba_file_rules TO reloader;
  GRANT SELECT ON pg_file_settings, pg_hba_file_rules TO reloader;
END';
SQL

exec postgres "$@"

# Shared by the runbooks in this folder. After a switchover, swap PRIMARY and STANDBY here.
practice:
  inputs: {PRIMARY: db1, STANDBY: db2, PGDATA: data, APP_ROLE: app}
  targets:
    primary: {names: $PRIMARY, command: [./practice.sh, ssh, $TARGET], send: [PGPASSWORD]}
    standby: {names: $STANDBY, command: [./practice.sh, ssh, $TARGET], send: [PGPASSWORD]}
    both: {names: $PRIMARY $STANDBY, command: [./practice.sh, ssh, $TARGET], send: [PGPASSWORD]}

production:
  protected: true
  inputs: {PRIMARY: db1.example.com, STANDBY: db2.example.com, PGDATA: /var/lib/pgsql/data, APP_ROLE: shop}
  targets:
    primary: {ssh: $PRIMARY, sudo: postgres, send: [PGPASSWORD]}
    standby: {ssh: $STANDBY, sudo: postgres, send: [PGPASSWORD]}
    both: {ssh: $PRIMARY $STANDBY, sudo: postgres, send: [PGPASSWORD]}

read -r answer; echo "$answer" > pool.conf; mv pool.conf pool.old

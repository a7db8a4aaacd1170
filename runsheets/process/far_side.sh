# What `sh` on a target reads from standard input: it starts one block, and ends it when told to or cut off.
# far_side.py drops the lines that are comments, and puts the rs_ settings and two functions before the rest.
#
# Descriptors: 4 keys for a terminal, 5 events, 6 the block's output, 7 frames and a split stdout,
# 8 lines from runsheets, 9 the block's code.
# sh can wait for only one thing, so every event goes as a line down one pipe, to rs_watch.

# A write this small is atomic, so a frame arrives whole even in the middle of the block's output.
rs_say() { printf '\036%s %s\n' "$rs_token" "$*"; }

# To `kill`, 0 is our own group, and -1 is every process.
rs_is_pid() {
  case $1 in '' | 0* | 1 | *[!0-9]*) return 1 ;; esac
}

rs_kill() { rs_is_pid "$2" && kill "-$1" "$2"; }
rs_kill_group() { rs_is_pid "$rs_leader" && kill "-$1" "-$rs_leader"; }
rs_pause() { sleep "$1" || sleep 1; }

# The two helpers outlast the usual signals, so their pids are still theirs when rs_watch ends them.
rs_read() {
  trap '' HUP TERM
  while read -r rs_word rs_rest; do
    case $rs_word in
      keys) printf "$rs_rest" ;;
      ping) rs_say alive >&7 & echo beat >&5 ;;
      *) echo "$rs_word $rs_rest" >&5 ;;
    esac
  done
  echo closed >&5
}

rs_tick() {
  rs_sleeper=
  trap 'rs_kill 9 "$rs_sleeper"; wait; exit' USR1
  trap '' HUP TERM
  while :; do
    sleep "$rs_beat" 5>&- 6>&- 7>&- 8<&- >/dev/null 2>&1 &
    rs_sleeper=$!
    wait
    rs_sleeper=
    echo tick >&5
  done
}

rs_start_helpers() {
  rs_read <&8 &
  echo "reader $!" >&5
  if command -v sleep >/dev/null; then
    rs_tick &
    echo "ticker $!" >&5
  fi
}

# Not in the background, where the block would inherit an ignored SIGINT.
# rs_leader_code reports its own pid and the block's status, so it does not matter whether setsid forks.
rs_launch() {
  printf %s "$rs_code" | {
    exec 9<&0 8<&- </dev/null
    rs_export
    if [ -n "$rs_terminal" ]; then
      export rs_shell="${SHELL-}" SHELL=/bin/sh
      exec script -q -c "$rs_leader_code" /dev/null <&4 4<&- >&6
    elif command -v setsid >/dev/null; then
      exec setsid /bin/sh -c "$rs_leader_code"
    fi
    echo ungrouped >&5
    exec /bin/sh -c "$rs_leader_code"
  }
  echo "returned $?" >&5
}

# Print pid:parent:group:session:state for each process.
rs_list() {
  if [ -r "$rs_proc/$$/stat" ]; then
    set +f
    set -- "$rs_proc"/[0-9]*/stat
    set -f
    for rs_file do
      read -r rs_line <"$rs_file" || continue
      set -- ${rs_line##*) }
      echo "${rs_line%% *}:$2:$3:$4:$1"
    done
  elif rs_line=$(ps -A -o pid= -o ppid= -o pgid= -o state=); then
    set -- $rs_line
    while [ $# -ge 4 ]; do
      echo "$1:$2:$3:$3:$4"
      shift 4
    done
  elif rs_kill_group 0 || rs_kill 0 "$rs_leader"; then
    echo "$rs_leader:0:0:$rs_leader:S"
  fi
}

# Set rs_found to the block's live processes, rs_others to those outside its group, and rs_busy.
# With rs_scope=session, a daemon that has left the session is spared.
rs_find() {
  rs_rows=$(rs_list)
  rs_marked=$(set +f; grep -l "$rs_mark" "$rs_proc"/[0-9]*/environ)
  rs_known=$rs_found rs_found=' ' rs_others= rs_busy= rs_more=1 rs_session=$rs_leader
  if [ -n "$rs_ungrouped" ]; then
    for rs_row in $rs_rows; do
      case $rs_row in "$$":*) rs_session=${rs_row%:*} rs_session=${rs_session##*:} ;; esac
    done
  fi
  while [ -n "$rs_more" ]; do
    rs_more=
    for rs_row in $rs_rows; do
      IFS=:
      set -- $rs_row
      unset IFS
      case $5 in Z*) continue ;; esac
      case $rs_found in *" $1 "*) continue ;; esac
      [ "$rs_scope" = all ] || [ "$4" = "$rs_session" ] || continue
      rs_ours=
      [ "$4" = "$rs_leader" ] && rs_ours=1
      case $rs_known in *" $1 "*) rs_ours=1 ;; esac
      case $rs_found in *" $2 "*) rs_ours=1 ;; esac
      case $rs_marked in *"/$1/environ"*) rs_ours=1 ;; esac
      [ -n "$rs_ours" ] || continue
      rs_found="$rs_found$1 " rs_more=1
      [ "$3" = "$rs_leader" ] || rs_others="$rs_others $1"
      case $5 in R* | D*) rs_busy=1 ;; esac
    done
  done
  [ "$rs_found" != ' ' ]
}

rs_signal_others() {
  for rs_each in $rs_others; do rs_kill "$1" "$rs_each"; done
}

# Add what was found to rs_report, which is sent last: a write can block, and must not delay a kill.
rs_note() {
  for rs_each in $rs_found; do
    read -r rs_name <"$rs_proc/$rs_each/comm" || rs_name=
    rs_report="$rs_report$1 $rs_each $rs_name
"
  done
}

# Send TERM, and two seconds later KILL, to what rs_find found. Fail if any survive.
rs_end() {
  # Stopped first, or a shell could see its child die and go on to its next command.
  rs_signal_others STOP
  rs_kill_group TERM
  rs_signal_others TERM
  rs_kill_group CONT
  rs_signal_others CONT
  for rs_seconds in 0.02 0.13 0.35 0.5 1; do
    rs_pause $rs_seconds
    rs_find || return 0
  done
  for rs_seconds in 0.02 0.2 0.8 1; do
    rs_kill_group KILL
    rs_signal_others KILL
    rs_pause $rs_seconds
    rs_find || return 0
  done
  rs_note survivor
  return 1
}

rs_end_all() {
  rs_scope=all rs_found=" $rs_leader "
  [ -z "$rs_status" ] || rs_found=
  ! rs_find || rs_end
}

rs_end_leftovers() {
  [ -n "$rs_ungrouped" ] || rs_kill_group 0 || return 0
  rs_scope=session rs_found=
  rs_find || return 0
  # `setsid daemon &` on a last line has not called setsid yet.
  for rs_seconds in 0.1 0.2 0.3 0.4; do
    rs_was_busy=$rs_busy
    rs_pause $rs_seconds
    rs_find || return 0
    [ -n "$rs_busy$rs_was_busy" ] || break
  done
  rs_note leftover
  rs_end
}

rs_say_modes() {
  rs_echo= rs_lines=
  for rs_each in $(stty -a <"$rs_tty"); do
    case $rs_each in -echo) rs_echo=noecho ;; -icanon) rs_lines=raw ;; esac
  done
  rs_say modes $rs_echo $rs_lines >&6
}

rs_watch() {
  trap '' HUP INT QUIT TERM PIPE
  set -f
  unset IFS
  rs_leader= rs_status= rs_returned= rs_reader= rs_ticker= rs_ungrouped= rs_tty= rs_error= rs_report=
  rs_why= rs_ended= rs_silent=0 rs_late=0
  while read -r rs_word rs_rest; do
    case $rs_word in
      reader) rs_reader=$rs_rest ;;
      ticker) rs_ticker=$rs_rest ;;
      ungrouped) rs_ungrouped=1 ;;
      leader) rs_is_pid "$rs_rest" && rs_leader=$rs_rest ;;
      tty) rs_tty=$rs_rest; rs_say terminal ;;
      status) rs_status=$rs_rest ;;
      missing) rs_why=missing; break ;;
      returned)
        rs_returned=1
        if [ "$rs_rest" != 0 ]; then
          [ -n "$rs_leader" ] || { rs_why=failed; break; }
          rs_status=${rs_status:-$rs_rest}
        fi ;;
      beat) rs_silent=0 ;;
      modes) rs_say_modes & ;;
      size) stty rows "${rs_rest% *}" cols "${rs_rest#* }" <"$rs_tty" ;;
      stop) [ -n "$rs_status" ] || rs_why=${rs_why:-stopped} ;;
      closed) rs_reader=; [ -n "$rs_status" ] || rs_why=${rs_why:-cut} ;;
      tick)
        rs_silent=$((rs_silent + rs_beat))
        [ $rs_silent -le "$rs_silence" ] || rs_why=${rs_why:-cut}
        # The leader has gone, and either its status or the return of what started it has not come.
        if [ -n "$rs_returned" ] && ! rs_kill 0 "$rs_leader" || [ -n "$rs_ended" ]; then
          rs_late=$((rs_late + 1))
        elif [ -n "$rs_status" ] && [ -z "$rs_terminal" ]; then
          rs_late=2
        fi
        [ $rs_late -lt 2 ] || break ;;
      *) rs_error="$rs_word $rs_rest" ;;
    esac
    [ -n "$rs_status" ] && [ -n "$rs_returned" ] && break
    if [ -n "$rs_why" ] && [ -n "$rs_leader" ] && [ -z "$rs_ended" ]; then
      rs_ended=1
      rs_end_all || break
    fi
  done
  if [ -n "$rs_leader" ] && [ -z "$rs_ended" ]; then
    if [ -n "$rs_status" ]; then rs_end_leftovers; else rs_end_all; fi
  fi
  rs_kill USR1 "$rs_ticker"
  rs_kill KILL "$rs_reader"
  IFS='
'
  for rs_line in $rs_report; do rs_say "$rs_line"; done
  unset IFS
  [ "$rs_why" != failed ] || rs_say error "$rs_error"
  [ -z "$rs_split" ] || rs_say end >&6
  rs_say end "${rs_why:-finished}" $rs_status
}

rs_main() {
  if ! rs_enter 2>/dev/null; then
    rs_say end directory
  elif [ -n "$rs_terminal" ] && ! command -v script >/dev/null; then
    rs_say end terminal
  else
    exec 8<&0 7>&1 </dev/null
    if [ -n "$rs_split" ]; then exec 6>&2; else exec 6>&1; fi
    exec 2>/dev/null
    [ -z "$rs_split" ] || rs_say begin >&6
    rs_say begin
    trap : HUP INT TERM
    {
      exec 5>&1 2>&1
      if [ -n "$rs_terminal" ]; then
        { rs_start_helpers; wait; } | rs_launch 4<&0
      else
        rs_start_helpers
        rs_launch
      fi
      wait
    } | rs_watch
  fi
}

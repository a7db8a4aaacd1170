CARRIED=(one two); show() { echo "$CAPTURED ${CARRIED[1]}"; }; echo "$KEY"

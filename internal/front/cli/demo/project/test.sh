. ./calc.sh
expect() {
	[ "$2" = "$3" ] || { echo "FAIL $1: got $2, want $3"; exit 1; }
	echo "ok   $1"
}
expect double "$(double 4)" 8
expect add "$(add 2 3)" 5

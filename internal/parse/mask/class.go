package mask

// A class is a set of kinds of character.
type class uint8

const (
	digit class = 1 << iota
	upper
	lower
	dash
	dot
	symbol64
	hexDigit
	separator

	alnum  = digit | upper | lower
	word   = alnum | dash
	base64 = alnum | symbol64
	listed = digit | separator
)

var classes = func() (table [256]class) {
	for c, members := range map[class]string{
		digit:     "0123456789",
		upper:     "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
		lower:     "abcdefghijklmnopqrstuvwxyz",
		dash:      "-_",
		dot:       ".",
		symbol64:  "+/=",
		hexDigit:  "0123456789ABCDEFabcdef",
		separator: ", ",
	} {
		for _, member := range members {
			table[member] |= c
		}
	}
	return table
}()

// runEnd returns the end of the run of class c that starts at i.
func runEnd(b []byte, i int, c class) int {
	for i < len(b) && classes[b[i]]&c != 0 {
		i++
	}
	return i
}

// runStart returns the start, no earlier than floor, of the run of class c that
// ends at i.
func runStart(b []byte, floor, i int, c class) int {
	for i > floor && classes[b[i-1]]&c != 0 {
		i--
	}
	return i
}

func hasPrefix(b []byte, prefix string) bool {
	return len(b) >= len(prefix) && string(b[:len(prefix)]) == prefix
}

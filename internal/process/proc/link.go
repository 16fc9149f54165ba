package proc

import (
	"cmp"
	"errors"
	"io"
	"os"
	"strconv"
	"syscall"
	"time"
)

// A message goes between a supervisor and its keeper. Its kind says which of the other fields it has.
type message struct {
	kind   string
	text   string
	number int
	files  []int
}

// The supervisor gives orders, and the keeper reports. To stop the tree, the supervisor shuts its side of the link.
const (
	orderStart  = "start" // with the spec, the agent's three descriptors and any to hold
	orderPause  = "pause"
	orderResume = "resume"

	reportReady     = "ready"     // a sandbox can be made; with 1 if its overlays can be removed
	reportListeners = "listeners" // with their descriptors
	reportExited    = "exited"    // with the agent's wait status
	// Each of these is the last report.
	reportFailed    = "failed" // with the errno, and any step of making the sandbox
	reportGone      = "gone"
	reportSurvivors = "survivors"
)

// A link is one end of the socket that carries the messages.
type link struct {
	file *os.File
	raw  syscall.RawConn
}

func newLink(fd int) link {
	_ = syscall.SetNonblock(fd, true) // The descriptor is open.
	file := os.NewFile(uintptr(fd), "keeper")
	raw, _ := file.SyscallConn()
	return link{file, raw}
}

// send fails if the other end has gone.
func (l link) send(m message) (err error) {
	data := []byte(pack(pack(m.kind, m.text, strconv.Itoa(m.number))))
	var rights []byte
	if len(m.files) > 0 {
		rights = syscall.UnixRights(m.files...)
	}
	sent := 0
	closed := l.raw.Write(func(fd uintptr) (done bool) {
		sent, err = syscall.SendmsgN(int(fd), data, rights, nil, 0)
		return !errors.Is(err, syscall.EAGAIN)
	})
	if err = cmp.Or(closed, err); err == nil && sent < len(data) {
		_, err = l.file.Write(data[sent:])
	}
	return err
}

// receive waits for a message. It has no kind if the other end has gone, or has shut its side.
func (l link) receive() (m message) {
	const maxFiles = 253 // Linux passes no more in one message.
	header := make([]byte, lengthSize)
	rights := make([]byte, syscall.CmsgSpace(4*maxFiles))
	var headerSize, rightsSize int
	_ = l.raw.Read(func(fd uintptr) (done bool) { // Any error leaves the header short.
		var err error
		headerSize, rightsSize, _, _, err = syscall.Recvmsg(int(fd), header, rights, receiveFlags)
		return !errors.Is(err, syscall.EAGAIN)
	})
	if headerSize < lengthSize {
		return m
	}
	body := make([]byte, lengthAt(string(header)))
	if _, err := io.ReadFull(l.file, body); err != nil {
		return m
	}
	fields := unpack(string(body))
	m = message{kind: fields[0], text: fields[1], number: numberIn(fields[2])}
	if attached, _ := syscall.ParseSocketControlMessage(rights[:rightsSize]); len(attached) > 0 {
		m.files, _ = syscall.ParseUnixRights(&attached[0])
	}
	for _, fd := range m.files {
		syscall.CloseOnExec(fd) // macOS has no flag for it.
	}
	return m
}

// shut tells the other end that no more messages are coming.
func (l link) shut() {
	_ = l.raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_WR) }) // It may be closed already.
}

func encodeSpec(spec Spec) string {
	var ports, mounts []string
	if s := spec.Sandbox; s != nil {
		for _, port := range s.Ports {
			ports = append(ports, strconv.Itoa(port))
		}
		for _, m := range s.Mounts {
			mounts = append(mounts, pack(string(m.Kind), m.Path, m.Source, m.Changes, m.Work))
		}
	}
	return pack(spec.Path, spec.Dir, spec.Scratch, spec.Grace.String(), pack(spec.Args...), pack(spec.Env...), pack(ports...), pack(mounts...))
}

func decodeSpec(text string) Spec {
	f := unpack(text)
	grace, _ := time.ParseDuration(f[3])
	s := new(Sandbox)
	for _, port := range unpack(f[6]) {
		s.Ports = append(s.Ports, numberIn(port))
	}
	for _, mount := range unpack(f[7]) {
		m := unpack(mount)
		s.Mounts = append(s.Mounts, Mount{Kind: MountKind(m[0]), Path: m[1], Source: m[2], Changes: m[3], Work: m[4]})
	}
	return Spec{Path: f[0], Dir: f[1], Scratch: f[2], Grace: grace, Args: unpack(f[4]), Env: unpack(f[5]), Sandbox: s}
}

const lengthSize = 4

// pack joins texts, each after its length.
func pack(texts ...string) string {
	var packed []byte
	for _, text := range texts {
		n := len(text)
		packed = append(packed, byte(n), byte(n>>8), byte(n>>16), byte(n>>24))
		packed = append(packed, text...)
	}
	return string(packed)
}

func unpack(packed string) (texts []string) {
	for packed != "" {
		end := lengthSize + lengthAt(packed)
		texts = append(texts, packed[lengthSize:end])
		packed = packed[end:]
	}
	return texts
}

func lengthAt(packed string) int {
	return int(packed[0]) | int(packed[1])<<8 | int(packed[2])<<16 | int(packed[3])<<24
}

// numberIn returns 0 for a text that is not a number.
func numberIn(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}
